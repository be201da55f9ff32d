import { once } from "node:events";
import { connect } from "node:net";
import { expect, test, vi } from "vitest";
import { serveLiveMetrics } from "../../src/commands/live-metrics.ts";
import { range } from "../../src/core/numbers.ts";
import { samplesOf } from "../../src/soak/sources/prometheus-source.ts";
import { freePort, onTestFinished } from "../support/context.js";
import { HOSTILE } from "../support/hostile.js";
import { snapshotOf } from "../support/results.js";

const GET = "GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n";
const snapshot = snapshotOf([[0, 5]]);

async function serving(peek = async () => snapshot) {
  const port = await freePort();
  const close = await serveLiveMetrics(port, peek);
  onTestFinished(close);
  const open = (text) => {
    const socket = connect(port, "127.0.0.1").on("error", () => {});
    onTestFinished(() => void socket.destroy());
    socket.write(text);
    return socket;
  };
  return { close, open, scrape: () => fetch(`http://127.0.0.1:${port}/metrics`) };
}

test("a step's name stays inside its label", async () => {
  const name = `${HOSTILE}"} 7\nmcp_soak_calls_total 8\\`;
  const { scrape } = await serving(async () => ({
    ...snapshot,
    steps: [{ ...snapshot.steps[0], name }],
  }));
  expect([...samplesOf(await (await scrape()).text(), "mcp_soak_calls_total")]).toEqual([1]);
});

test("a flood that is never read, nonsense and a reset leave the load alone and others served", async () => {
  const peek = vi.fn(async () => snapshot);
  const { open, scrape } = await serving(peek);
  const [startMs, startBytes] = [performance.now(), process.memoryUsage.rss()];
  // Answering them all would take 800 MB.
  const flood = open(GET.repeat(200_000));
  await once(flood, "readable");
  await once(open("\0\xff nonsense\r\n\r\n").resume(), "close");
  const reset = open(GET);
  await once(reset, "connect");
  reset.resetAndDestroy();
  expect((await scrape()).status).toBe(200);
  expect(peek.mock.calls.length).toBeLessThanOrEqual(1 + (performance.now() - startMs) / 1000);
  expect(process.memoryUsage.rss() - startBytes).toBeLessThan(150e6);
});

test("clients that never finish a request are few at once, and are soon closed", async () => {
  const { open, scrape } = await serving();
  const sockets = range(40).map(() => open("GET /metrics HTTP/1.1\r\n").resume());
  const stillOpen = () => sockets.filter(({ closed }) => !closed).length;
  await vi.waitUntil(() => stillOpen() === 16, 4000);
  await vi.waitUntil(() => stillOpen() === 0, 15_000);
  expect((await scrape()).status).toBe(200);
});

test("figures that cannot be had are an error for the scraper alone", async () => {
  const { scrape } = await serving(() => Promise.reject(new Error("no figures")));
  expect((await scrape()).status).toBe(500);
});
