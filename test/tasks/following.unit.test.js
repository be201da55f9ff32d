// What no official server does with a task, on the virtual clock.
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Deadlines } from "../../src/core/deadlines.ts";
import { Session } from "../../src/mcp/session.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const WORKING = { resultType: "task", taskId: "t", status: "working", pollIntervalMs: 1000 };
const DONE = { ...WORKING, status: "completed", result: { content: [] } };
const ASKING = { ...WORKING, status: "input_required", inputRequests: { a: { method: "ping" } } };

/** The server gives these states in turn, and then stays at the last. */
async function follow(...states) {
  const endpoint = { timeoutMs: 10_000, deadlines: new Deadlines(), notify() {} };
  const sent = {};
  const send = ({ body }) => {
    const { id, method } = JSON.parse(body);
    sent[method] = (sent[method] ?? 0) + 1;
    const isState = method === "tools/call" || method === "tasks/get";
    const result = !isState ? {} : states.length > 1 ? states.shift() : states[0];
    queueMicrotask(() => session.receive({ jsonrpc: "2.0", id, result }, "", 0, performance.now()));
  };
  const link = { newTransport: () => ({ send }) };
  const session = new Session(endpoint, link, { transport: "stdio", version: "2026-07-28" });
  const ended = session.ask({ method: "tools/call", task: { ttl: 1 } });
  await vi.advanceTimersByTimeAsync(30_000);
  expect(vi.getTimerCount()).toBe(0);
  await session.idle();
  const counts = ["get", "update", "cancel"].map((verb) => sent[`tasks/${verb}`] ?? 0);
  return [(await ended).failure?.kind ?? "ok", ...counts];
}

// biome-ignore format: a table
test.each([
  ["it is over at once", [DONE], ["ok", 1, 0, 0]],
  ["its pace changes", [WORKING, { ...WORKING, pollIntervalMs: 4000 }], ["timeout", 3, 0, 1]],
  ["its pace is 0", [{ ...WORKING, pollIntervalMs: 0 }], ["timeout", 999, 0, 1]],
  ["its pace is a year", [{ ...WORKING, pollIntervalMs: 3e10 }], ["timeout", 0, 0, 1]],
  ["a question outlives its answer", [WORKING, ASKING, ASKING, DONE], ["ok", 3, 1, 0]],
  ["it asks for what we did not declare", [{ ...ASKING, inputRequests: { a: {} } }], ["protocol", 1, 0, 1]],
  ["the server cancels it", [WORKING, { ...WORKING, status: "cancelled" }], ["tool-error", 1, 0, 0]],
  ["it has no id", [{ ...WORKING, taskId: undefined }], ["protocol", 0, 0, 0]],
  ["its status is unknown", [WORKING, { ...WORKING, status: "done" }], ["protocol", 1, 0, 1]],
  ["it completes with no result", [{ ...DONE, result: undefined }], ["protocol", 1, 0, 0]],
  ["its result has no content", [{ ...DONE, result: {} }], ["protocol", 1, 0, 0]],
])("the outcome, polls, updates and cancellations where %s", async (_name, states, expected) => {
  expect(await follow(...states)).toEqual(expected);
});
