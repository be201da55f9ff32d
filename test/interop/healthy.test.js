import { expect } from "vitest";
import { check } from "../../src/index.ts";
import { expectFinding, sampled } from "../support/checking.js";
import { waiting } from "../support/concurrent.js";
import { findingOf } from "../support/context.js";
import { startEverything } from "../support/everything.js";
import { PYTHON_KINDS, startPython } from "../support/python.js";
import { startSdk } from "../support/sdk.js";

const SDK_KINDS = [
  "v2 modern",
  "v2 sessions",
  "v1 resumable",
  "v1 stateless",
  "v1 legacy SSE",
  "v2 stdio",
];
/** In each era, one for the first visit and one for each group of habits. On stdio, one more. */
const MAX_CALLS = 11;

const SERVERS = [
  ...SDK_KINDS.map((kind) => [kind, () => startSdk(kind)]),
  ...PYTHON_KINDS.map((kind) => [`Python ${kind}`, (context) => startPython(kind, context)]),
  ...["streamableHttp", "sse"].map((mode) => [`everything ${mode}`, () => startEverything(mode)]),
];

for (const [name, start] of sampled(SERVERS, 2)) {
  waiting(`${name} passes interop, after a few calls`, async (context) => {
    const { target, seen } = await start(context);
    const result = await check({ target, only: ["interop"], echoTool: "echo" });
    expectFinding(findingOf(result, "interop"), "pass", { faults: [] });
    expect(seen().calls).toBeGreaterThan(2);
    expect(seen().calls).toBeLessThanOrEqual(MAX_CALLS);
  });
}
