// Whatever a server does, each call that was started is counted once: as a success or as a failure of one kind.
import fc from "fast-check";
import { expect, test } from "vitest";
import { run } from "../../src/index.ts";
import { failureCounts } from "../support/context.js";
import {
  event,
  openStream,
  progress,
  response,
  routine,
  sendJson,
  startScripted,
  startScriptedLegacy,
} from "../support/scripted.js";

const error = (id) => JSON.stringify({ jsonrpc: "2.0", id, error: { code: -1, message: "no" } });
const toolError = (id) => response(id, { content: [], isError: true });

/** Each way to answer, under the outcome that it must have. */
const ANSWERS = {
  ok: [
    ({ id }, out) => sendJson(out, response(id)),
    (call, out) => openStream(out).end(event(progress(call)) + event(response(call.id))),
    ({ id }, out) => openStream(out).end(event(response(id)).repeat(2)),
  ],
  "rpc-error": [({ id }, out) => sendJson(out, error(id))],
  "tool-error": [({ id }, out) => sendJson(out, toolError(id))],
  http: [(_call, out) => out.writeHead(502).end()],
  protocol: [({ id }, out) => sendJson(out, response(id + 1e6))],
  "stream-cut": [
    (_call, out) => out.destroy(),
    (call, out) => openStream(out).end(event(progress(call))),
  ],
  timeout: [() => {}],
};

const SHARED_STREAM_ANSWERS = [
  ({ id }, stream, out) => stream.write(event(response(id))) && out.writeHead(202).end(),
  ({ id }, stream, out) =>
    out.writeHead(202).end(() => stream.write(event(response(id)).repeat(2))),
  ({ id }, stream, out) => out.writeHead(202).end(() => stream.write(event(error(id)))),
  (_call, _stream, out) => out.writeHead(404).end(),
  (_call, _stream, out) => out.destroy(),
  (_call, stream) => stream.destroy(),
];

const loads = fc.record(
  {
    clients: fc.integer({ min: 4, max: 8 }),
    count: fc.integer({ min: 1, max: 24 }),
    rate: fc.integer({ min: 50, max: 2000 }),
    sessionFlows: fc.integer({ min: 1, max: 5 }),
    timeout: fc.constant("3s"),
  },
  { requiredKeys: ["clients", "count", "timeout"] },
);
const picks = fc.array(fc.nat(), { minLength: 100, maxLength: 100 });
const sum = (counts) => Object.values(counts).reduce((total, count) => total + count, 0);

/** The cases mostly wait, so they run at once. */
const forAll = (seed, arbitraries, holds) =>
  Promise.all(
    fc.sample(fc.tuple(...arbitraries), { seed, numRuns: 16 }).map((one) => holds(...one)),
  );

function expectBalanced(result) {
  const { total, ok, failed } = result.calls;
  expect(ok + failed).toBe(total);
  expect(sum(failureCounts(result))).toBe(failed);
  expect(sum(result.windows.map((window) => window.ok + window.failed))).toBe(total);
  expect(sum(result.steps.map((step) => step.calls.total))).toBe(total);
  expect(result.latencyMs?.count ?? 0).toBe(ok + (result.failures.timeout?.count ?? 0));
}

test("each call has the outcome that the server gave it", () => {
  const work = { tool: "work" };
  const steps = fc.constantFrom([work], [work, work], [{ parallel: [work, work] }, work]);
  return forAll(1, [loads, steps, picks], async (load, steps, picks) => {
    const given = {};
    const { target } = await startScripted((call, out) => {
      const pick = picks.pop();
      // Half succeed, so that flows reach their later steps, and a client waits out one timeout at most.
      const kinds = Object.keys(ANSWERS).filter((kind) => !(kind === "timeout" && given.timeout));
      const outcome = pick % 2 ? "ok" : kinds[(pick >> 1) % kinds.length];
      given[outcome] = (given[outcome] ?? 0) + 1;
      ANSWERS[outcome][(pick >> 5) % ANSWERS[outcome].length](call, out);
    });
    const result = await run({ target, load, flows: [{ name: "flow", steps }] });
    expectBalanced(result);
    expect({ ok: result.calls.ok, ...failureCounts(result) }).toEqual({ ok: 0, ...given });
  });
});

test("calls that are lost with a shared stream, or never sent, are counted too", () => {
  const maxInFlight = fc.option(fc.integer({ min: 1, max: 4 }), { freq: 2, nil: undefined });
  return forAll(2, [loads, maxInFlight, picks], async (load, maxInFlight, picks) => {
    let answered = 0;
    const { target } = await startScriptedLegacy((...exchange) => {
      const pick = picks.pop() % SHARED_STREAM_ANSWERS.length;
      if (pick < 2) answered++;
      SHARED_STREAM_ANSWERS[pick](...exchange);
    });
    const limited = { ...load, ...(load.rate && { maxInFlight }) };
    const result = await run({ target, tool: "work", load: limited });
    expectBalanced(result);
    expect(result.calls.total).toBe(load.count);
    expect(result.calls.ok).toBeLessThanOrEqual(answered);
    expect(100 - picks.length).toBeLessThanOrEqual(load.count);
  });
});

test("a list that never ends is refused, and not counted as a thousand successes", async () => {
  const endless = (message) => ({ ...routine(message), prompts: [], nextCursor: `${message.id}` });
  const { target } = await startScripted(undefined, endless);
  const flows = [{ name: "browse", steps: [{ list: "prompts" }] }];
  await expect(run({ target, flows, load: { count: 1 } })).rejects.toThrow(
    /Cannot finish prompts\/list .* does not end within 1000 pages/,
  );
});
