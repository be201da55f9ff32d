// Results made from chosen latencies, through the real recorder, with no clock and no server.
import { readFileSync } from "node:fs";
import { Secrets } from "../../src/core/secrets.ts";
import { VERSION } from "../../src/core/version.ts";
import { Recorder } from "../../src/metrics/recorder.ts";
import { runResult } from "../../src/result/run-result.ts";
import { supportFile } from "./context.js";

export const fixtureFile = (kind) => supportFile(`../fixtures/${VERSION}/${kind}.json`);
export const fixture = (kind) => JSON.parse(readFileSync(fixtureFile(kind), "utf8"));

/** One call for each latency, evenly over ten seconds. `failed` of them fail. */
export function runOf(latenciesMs, { failed = 0, load = {}, snapshot = {}, busyShare = 0.1 } = {}) {
  const { plan, target, snapshot: template } = fixture("run");
  const recorder = Object.assign(new Recorder(new Secrets()), { startMs: 0, endMs: 10_000 });
  const step = recorder.step("work");
  for (const [index, ms] of latenciesMs.entries()) {
    const releasedMs = (index * 10_000) / latenciesMs.length;
    const failure = index < failed ? { kind: "tool-error", reason: "planted" } : undefined;
    const endMs = releasedMs + ms;
    recorder.record(step, { releasedMs, firstEventMs: endMs, endMs, failure }, releasedMs);
  }
  const generator = { ...template.generator, lag: null, loopDelay: null, busyShare };
  return runResult(
    { ...template, ...recorder.snapshot(10_000), generator, ...snapshot },
    { ...plan, load: { ...plan.load, ...load }, thresholds: ["errors < 1%"] },
    target,
  );
}
