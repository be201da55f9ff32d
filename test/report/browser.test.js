import { writeFileSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { report } from "../../src/commands/report.ts";
import { launch, openPage } from "../support/chromium.js";
import { scratch } from "../support/context.js";
import { HOSTILE, hostile } from "../support/hostile.js";
import { installed } from "../support/installed.js";
import { fixture, runOf } from "../support/results.js";

const CHARTS = { run: 5, check: 0, compare: 4, capacity: 3 };
const PHONE = { viewport: { width: 360, height: 740 }, colorScheme: "dark" };

let browser;
afterAll(() => browser?.close());

async function open(context, result, options) {
  browser ??= await launch(installed("chromium", context));
  const file = scratch()("report.html");
  writeFileSync(file, await report(result, "html"));
  return openPage(browser, file, options);
}

/** Axes and grids are grey, so a vivid pixel belongs to a series. */
const hasVividPixels = (canvases) =>
  canvases.map((canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.some(
      (red, at) => at % 4 === 0 && data[at + 3] > 200 && Math.abs(red - data[at + 2]) > 100,
    );
  });

test.for(Object.entries(CHARTS))(
  "a %s report draws offline, and fits a phone",
  async ([kind, charts], context) => {
    const result = fixture(kind);
    const { page, troubles } = await open(context, result, PHONE);
    expect(await page.textContent("h1")).toContain(result.verdict.toUpperCase());
    expect(await page.$$eval("canvas", hasVividPixels)).toEqual(Array(charts).fill(true));
    expect(await page.locator(".arrivals circle").count()).toBeGreaterThanOrEqual(
      kind === "check" ? 1 : 0,
    );
    expect(await page.textContent("section > pre")).toBe(result.command);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
    const overflows = (boxes) =>
      boxes.filter((box) => box.scrollWidth > box.clientWidth + 1).length;
    expect(await page.$$eval("figure", overflows)).toBe(0);
    expect(troubles).toEqual([]);
  },
);

test("a run with no calls still makes a page", async (context) => {
  const { page, troubles } = await open(context, runOf([]));
  expect(await page.textContent(".findings")).toContain("No call was measured");
  expect(troubles).toEqual([]);
});

test("a soak's page fits a phone, whatever its steps and sources are called", async (context) => {
  const name = `${HOSTILE}${"W".repeat(5000)}`;
  const result = fixture("run");
  const points = [0, 5000].map((ms) => [ms, ms]);
  const gauges = [{ name, unit: "bytes", processes: [points] }];
  result.snapshot.resources = [{ source: name, gauges }];
  result.steps = [0, 1].map(() => ({ ...result.steps[0], name }));
  const { page, troubles } = await open(context, result, { ...PHONE, bypassCSP: true });
  expect(await page.locator("canvas").count()).toBe(CHARTS.run + 1);
  expect(await page.locator("img, a, script").count()).toBe(1);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
  expect(troubles).toEqual([]);
});

test.for(Object.keys(CHARTS))(
  "hostile text in a %s is inert in HTML and XML",
  async (kind, context) => {
    // Without the page's policy, so that the escaping alone is on trial.
    const { page, troubles } = await open(context, hostile(kind), { bypassCSP: true });
    expect(await page.textContent("header")).toContain("<img src=x onerror=alert(1)></script>");
    expect(await page.locator("img, a, script").count()).toBe(1);
    expect(troubles).toEqual([]);

    const elements = await page.evaluate(
      (xml) =>
        [...new DOMParser().parseFromString(xml, "text/xml").querySelectorAll("*")].map(
          (one) => one.tagName,
        ),
      await report(hostile(kind), "xml"),
    );
    expect(elements).toContain("testcase");
    expect(
      elements.filter((name) => !/^(test|propert|failure|skipped|system-out)/.test(name)),
    ).toEqual([]);
  },
);
