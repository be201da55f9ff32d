// Results made from chosen latencies, through the real recorder, with no clock and no server.
import { readFileSync } from "node:fs";
import { Recorder } from "../../src/metrics/recorder.ts";
import { runResult } from "../../src/result/run-result.ts";
import { Secrets } from "../../src/secrets/secrets.ts";
import { supportFile } from "./context.js";

export const fixtureFile = (kind) => supportFile(`../fixtures/0.1.0/${kind}.json`);
export const fixture = (kind) => JSON.parse(readFileSync(fixtureFile(kind), "utf8"));

/** Each call is `[releasedMs, endMs, kind of failure]`. They are recorded as they end. */
export function snapshotOf(calls, endMs = 10_000) {
  const { snapshot } = fixture("run");
  const recorder = Object.assign(new Recorder(new Secrets()), { startMs: 0, endMs });
  const step = recorder.step("work");
  for (const [releasedMs, endMs, kind] of calls.toSorted((a, b) => a[1] - b[1])) {
    const failure = kind && { kind, reason: "planted" };
    recorder.record(step, { releasedMs, firstEventMs: endMs, endMs, failure }, releasedMs);
  }
  recorder.finish(0);
  const generator = { ...snapshot.generator, lag: null, loopDelay: null, busyShare: 0.1 };
  return { ...snapshot, ...recorder.snapshot(endMs), generator };
}

export function resultOf(snapshot, load = {}) {
  const { plan, target } = fixture("run");
  const thresholds = ["errors < 1%"];
  return runResult(snapshot, { ...plan, load: { ...plan.load, ...load }, thresholds }, target);
}

/** One call for each latency, evenly over ten seconds. `failed` of them fail. */
export function runOf(latenciesMs, { failed = 0, load, snapshot = {}, busyShare = 0.1 } = {}) {
  const measured = snapshotOf(
    latenciesMs.map((ms, index) => {
      const releasedMs = (index * 10_000) / latenciesMs.length;
      return [releasedMs, releasedMs + ms, index < failed ? "tool-error" : undefined];
    }),
  );
  const generator = { ...measured.generator, busyShare };
  return resultOf({ ...measured, generator, ...snapshot }, load);
}
