// Results made from chosen latencies, through the real recorder, with no clock and no server.
import { readFileSync } from "node:fs";
import { sum } from "../../src/core/numbers.ts";
import { Recorder } from "../../src/metrics/recorder.ts";
import { snapshotSchema } from "../../src/metrics/snapshot.ts";
import { Past } from "../../src/metrics/trait-recorder.ts";
import { runResult } from "../../src/result/run-result.ts";
import { Secrets } from "../../src/secrets/secrets.ts";
import { supportFile } from "./context.js";

export const fixtureFile = (kind) => supportFile(`../fixtures/0.1.0/${kind}.json`);
export const fixture = (kind) => JSON.parse(readFileSync(fixtureFile(kind), "utf8"));

/** A recorder whose interval is `endMs` long. `stalls` lists when our own process stood still. */
export function newRecorder(endMs, { stalls = [], ...options } = {}) {
  const recorder = new Recorder(new Secrets(), options);
  recorder.stop();
  recorder.generator.stalls.stalledMs = (fromMs, toMs) =>
    sum(stalls.map(([from, to]) => Math.max(0, Math.min(to, toMs) - Math.max(from, fromMs))));
  recorder.begin(0, endMs);
  const client = recorder.availability.newClient();
  const past = new Past(0);
  const release = (dueMs, releasedMs = dueMs, name = "work") => {
    const step = recorder.availability.step(name);
    const traits = { past, outcomes: recorder.traits.step(name), drawn: [] };
    const one = { client, step, recorder: recorder.step(name), dueMs, ...traits };
    recorder.began(one, releasedMs);
    return one;
  };
  return { recorder, release };
}

let template;

/** Each call is `[releasedMs, endMs, kind of failure, step]`, and all are one client's. */
export function snapshotOf(calls, endMs = 10_000, options = {}) {
  const { recorder, release } = newRecorder(endMs, options);
  recorder.step("work");
  const events = calls.flatMap(([releasedMs, endMs, kind, step]) => {
    const failure = kind && { kind, reason: "planted" };
    const call = {
      releasedMs,
      firstEventMs: kind ? undefined : endMs,
      lastEventMs: releasedMs,
      endMs,
      failure,
    };
    let released;
    return [
      [releasedMs, () => (released = release(releasedMs, releasedMs, step))],
      [endMs, () => recorder.record(released, call)],
    ];
  });
  for (const [, happen] of events.sort(([a], [b]) => a - b)) happen();
  recorder.finish(Math.max(endMs, events.at(-1)?.[0] ?? 0));
  template ??= snapshotSchema.parse(fixture("run").snapshot);
  const { incidents: _, ...snapshot } = template;
  const generator = { ...snapshot.generator, lag: null, loopDelay: null, busyShare: 0.1 };
  return { ...snapshot, ...recorder.snapshot(endMs, endMs), generator };
}

/** Judged by the default threshold, and those given. */
export function resultOf(snapshot, load = {}, given = []) {
  const { plan, target } = fixture("run");
  const defaults = ["errors < 1%"].filter((id) => !given.includes(id));
  const thresholds = [...given, ...defaults];
  const changed = { ...plan, load: { ...plan.load, ...load }, thresholds, defaults };
  return runResult(snapshot, changed, target);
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
