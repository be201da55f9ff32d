import { expect, test } from "vitest";
import { run } from "../../src/index.ts";
import { findingOf } from "../support/context.js";
import { event, response, startScriptedLegacy } from "../support/scripted.js";

const load = { clients: 3, rate: 30, count: 12 };
const strayErrors = (id) =>
  [1, 2, 3]
    .map((nth) => ({ jsonrpc: "2.0", id: null, error: { code: -32601, message: `${id}.${nth}` } }))
    .map((error) => event(JSON.stringify(error)))
    .join("");

test.each([
  ["", () => ""],
  [", even among errors with no id", strayErrors],
])("a gateway that sends each reply to every client fails the run%s", async (_name, before) => {
  const streams = new Set();
  const { target } = await startScriptedLegacy(({ id }, stream, out) => {
    out.writeHead(202).end();
    for (const each of streams.add(stream)) each.write(before(id) + event(response(id)));
  });
  const result = await run({ target, tool: "work", load });
  expect([result.verdict, result.calls.failed]).toEqual(["fail", 0]);
  expect(findingOf(result, "unknown-id").fix).toMatch(/latencies cannot be trusted/);
});

test("errors with no id are no sign of that, and only warn", async () => {
  const { target } = await startScriptedLegacy(({ id }, stream, out) => {
    out.writeHead(202).end();
    stream.write(strayErrors(id) + event(response(id)));
  });
  const result = await run({ target, tool: "work", load });
  expect(result.findings.filter(({ status }) => status === "fail")).toEqual([]);
  expect(findingOf(result, "stray-error")).toMatchObject({
    status: "warn",
    evidence: { count: 36 },
  });
});
