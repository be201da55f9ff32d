import { once } from "node:events";
import { request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, vi } from "vitest";
import { launch } from "../support/chromium.js";
import { waiting } from "../support/concurrent.js";
import { freePort, onTestFinished, serveHttp } from "../support/context.js";
import { HOSTILE } from "../support/hostile.js";
import { inProcess } from "../support/in-process.js";
import { installed } from "../support/installed.js";
import { cli } from "../support/programs.js";
import { response, sendJson, startScripted } from "../support/scripted.js";

const SOON = { timeout: 20_000 };
const startHealthy = () => startScripted(({ id }, out) => sendJson(out, response(id)));

async function statusOf(port, options) {
  const [reply] = await once(request({ host: "127.0.0.1", port, ...options }).end(), "response");
  return reply.destroy().statusCode;
}

const whenListening = (port) => vi.waitFor(() => statusOf(port), SOON);

/** Every update until the job ends. */
async function updatesFrom(port) {
  await whenListening(port);
  const text = await (await fetch(`http://127.0.0.1:${port}/updates`)).text();
  return text.match(/(?<=^data: ).*/gm).map((line) => JSON.parse(line));
}

waiting(
  "the page follows a run, keeps what the reader did, and ends as its report",
  async (context) => {
    const browser = await launch(installed("chromium", context));
    onTestFinished(() => browser.close());
    const SLOW_MS = 800;
    let [isFailing, slowCalls] = [false, 0];
    const { url } = await startScripted(({ id }, out) =>
      isFailing
        ? sendJson(out, HOSTILE, 500)
        : setTimeout(() => sendJson(out, response(id)), slowCalls-- > 0 ? SLOW_MS : 0),
    );
    const running = cli("run", "--live", url, "--tool", "work", "-R", "20", "-d", "1m");
    const [line] = await once(running.child.stderr, "data");
    const page = await browser.newPage();
    const troubles = [];
    page.on("pageerror", ({ message }) => troubles.push(message));
    await page.goto(/^Live report: (http:\/\/127\.0\.0\.1:\d+\/)$/m.exec(line)[1]);
    const textOf = (selector) => () => page.textContent(selector);
    await context.expect
      .poll(textOf("h1"), SOON)
      .toMatch(/^RUNNING So far: \d+ calls in ([3-9]|\d\d)\b/);
    expect(await page.textContent("main")).not.toMatch(/pass|did not/);

    await page.getByRole("button", { name: "Zoom in" }).press("Enter");
    await page.getByRole("switch", { name: "p99" }).press("Enter");
    const zoomed = await page.textContent(".span");
    // One slow call gives the chart a log scale, for which it is drawn anew.
    slowCalls = 1;
    await sleep(SLOW_MS);
    isFailing = true;
    await context.expect.poll(textOf("main"), SOON).toContain("onerror");
    expect(await page.locator("img, a, script").count()).toBe(1);
    expect(await page.textContent(".span")).toBe(zoomed);
    expect(await page.getByRole("switch", { checked: false }).allTextContents()).toEqual(["p99"]);
    expect(await page.textContent(":focus")).toBe("p99");

    running.child.kill("SIGINT");
    expect((await running).code).toBe(130);
    await context.expect.poll(() => page.title()).toMatch(/^FAIL: run of 127/);
    expect(await page.textContent(".span")).toBe(zoomed);
    expect(await page.textContent("section pre")).not.toContain("--live");
    expect(await page.locator(".cut-off").count()).toBe(0);
    expect(troubles).toEqual([]);
  },
);

waiting("it only reads, answers only to its own name, and is gone with the run", async () => {
  const [{ url }, port] = [await startHealthy(), await freePort()];
  const running = inProcess(
    "run",
    url,
    "--tool",
    "work",
    "-R",
    20,
    "-d",
    "3s",
    "--live",
    port,
    "--json",
  );
  await whenListening(port);
  const asked = [
    { headers: { host: `localhost:${port}` } },
    { headers: { host: `example.com:${port}` } },
    { headers: { host: "127.0.0.1.example.com" }, path: "/updates" },
    { method: "POST" },
    { path: "/../package.json" },
  ];
  const statuses = await Promise.all(asked.map((one) => statusOf(port, one)));
  expect(statuses).toEqual([200, 403, 403, 405, 404]);
  const updates = await updatesFrom(port);
  expect(updates.length).toBeGreaterThanOrEqual(3);
  expect(updates.at(-1)).toMatchObject({ isLast: true, title: expect.stringMatching(/^PASS/) });
  expect(JSON.parse((await running).stdout).calls).toMatchObject({ total: 60, failed: 0 });
  await expect(statusOf(port, { agent: false })).rejects.toThrow("ECONNREFUSED");
});

waiting("a search shows the step that it is taking", async () => {
  const [{ url }, port] = [await startHealthy(), await freePort()];
  const flags = "--tool work -R 20 --max-rate 20 -d 250ms --assert max<9s --live".split(" ");
  const running = inProcess("capacity", url, ...flags, `127.0.0.1:${port}`);
  const mains = (await updatesFrom(port)).map(({ main }) => main);
  expect(mains.join()).toMatch(/So far: 20\S* ?\S* has held\..*Offering 20/s);
  expect(mains.at(-1)).toContain("At least 20");
  await running;
});

waiting("a port that is taken is refused before any call", async () => {
  let requests = 0;
  const { origin, port } = await serveHttp(() => requests++);
  const { code, stderr } = await inProcess("run", origin, "--live", port);
  expect([code, requests]).toEqual([2, 0]);
  expect(stderr).toMatch(/--live: .*EADDRINUSE/);
});
