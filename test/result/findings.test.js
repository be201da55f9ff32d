import { expect, test } from "vitest";
import { run } from "../../src/index.ts";
import { findingOf } from "../support/context.js";
import { event, response, startScriptedLegacy } from "../support/scripted.js";

test("a gateway that sends each reply to every client fails the run", async () => {
  const streams = new Set();
  const { target } = await startScriptedLegacy(({ id }, stream, out) => {
    out.writeHead(202).end();
    for (const each of streams.add(stream)) each.write(event(response(id)));
  });
  const result = await run({ target, tool: "work", load: { clients: 3, rate: 30, count: 12 } });
  expect([result.verdict, result.calls.failed]).toEqual(["fail", 0]);
  expect(findingOf(result, "unknown-id").fix).toMatch(/latencies cannot be trusted/);
});
