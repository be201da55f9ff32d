import { writeFileSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { report } from "../../src/commands/report.ts";
import { launch, openPage } from "../support/chromium.js";
import { scratch } from "../support/context.js";
import { HOSTILE, hostile } from "../support/hostile.js";
import { installed } from "../support/installed.js";
import { fixture, runOf } from "../support/results.js";
import { longSoak } from "./long-soak.js";

const CHARTS = { run: 4, check: 0, compare: 4, capacity: 5 };
const PHONE = { viewport: { width: 360, height: 740 }, colorScheme: "dark" };

let browser;
afterAll(() => browser?.close());

async function open(context, result, options) {
  browser ??= await launch(installed("chromium", context));
  const file = scratch()("report.html");
  writeFileSync(file, await report(result, "html"));
  return openPage(browser, file, options);
}

const overflows = (boxes) => boxes.filter((box) => box.scrollWidth > box.clientWidth + 1).length;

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
    expect(await page.textContent("section pre")).toBe(result.command);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
    expect(await page.$$eval("figure, .table", overflows)).toBe(0);
    expect(troubles).toEqual([]);
  },
);

test("eight hours can be explored with a mouse, and with a keyboard alone", async (context) => {
  installed("chromium", context);
  const { page, troubles } = await open(context, await longSoak());
  expect(await page.title()).toBe("FAIL: soak of transport.js");
  expect(await page.textContent("h1")).toContain("upload went unserved");
  expect(await page.locator(".moment").allTextContents()).toEqual([
    "partial outage",
    "end of load",
  ]);
  const span = () => page.textContent(".span");
  const pictures = () =>
    page.$$eval(".timeline canvas", (all) => all.map((one) => one.toDataURL()));
  const whole = { span: await span(), pictures: await pictures() };
  expect(whole.span).toMatch(/^00:00:00 to 08:0/);

  const chart = page.locator(".u-over").first();
  await chart.scrollIntoViewIfNeeded();
  const { x, y, width } = await chart.boundingBox();
  await page.mouse.move(x + 0.3 * width, y + 50);
  expect(await span()).toMatch(/^02:2\d:\d\d UTC, at 2\.4\d? h$/);
  const memory = page.locator("figure", { hasText: "Memory" }).locator(".u-value").last();
  await expect.poll(async () => Number(await memory.textContent())).toBeCloseTo(356, -1.5);
  await page.mouse.down();
  await page.mouse.move(x + 0.5 * width, y + 50, { steps: 3 });
  await page.mouse.up();
  await page.mouse.move(0, 0);
  await expect.poll(span).toMatch(/^02:2\d:\d\d to 04:0\d/);
  expect((await pictures()).filter((one) => whole.pictures.includes(one))).toEqual([]);

  await page.getByRole("button", { name: "Show the whole run" }).press("Enter");
  expect(await span()).toBe(whole.span);
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
    return span();
  };
  expect(await press("Tab", "+")).toMatch(/^02:0.* to 06:0/);
  expect(await press("Shift+ArrowRight")).toMatch(/^04:0.* to 08:0/);
  expect(await press("ArrowRight", "ArrowRight")).toMatch(/^04:0.* UTC, at 4\.0\d h$/);
  await press("Tab", "Enter");
  expect(await page.getByRole("switch", { checked: false }).allTextContents()).toEqual([
    "succeeded",
  ]);
  await page.setViewportSize(PHONE.viewport);
  await expect.poll(() => page.$$eval("html, figure, .table", overflows)).toBe(0);
  expect(troubles).toEqual([]);
});

test("a command is copied whole, and a tenth process has its line", async (context) => {
  const result = fixture("run");
  const processes = Array.from({ length: 10 }, (_, nth) =>
    [1000, 9000].map((ms) => [ms, nth < 9 ? 1 : 100]),
  );
  result.snapshot.resources = [{ source: "a", gauges: [{ name: "b", unit: "count", processes }] }];
  const { page } = await open(context, result, {
    permissions: ["clipboard-read", "clipboard-write"],
  });
  const hasLineAtTop = (canvas) =>
    canvas
      .getContext("2d")
      .getImageData(150, 0, 1, 50)
      .data.some((red, at) => at % 4 === 0 && red > 200);
  expect(await page.locator(".crowded canvas").evaluate(hasLineAtTop)).toBe(true);
  await page.getByRole("button", { name: "Copy" }).press("Enter");
  await page.getByText("Copied").waitFor();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(result.command);
});

test("a run with no calls still makes a page", async (context) => {
  const { page, troubles } = await open(context, runOf([]));
  expect(await page.textContent("main")).toContain("No call was measured");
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
