import { range, sum } from "../core/numbers.ts";
import { summariseSketch } from "../metrics/sketch.ts";
import type { StepSnapshot } from "../metrics/snapshot.ts";
import { COHORTS, type Cohort, callsIn, type Timeline, type Window } from "../metrics/timeline.ts";
import type { RunResult } from "../result/schema.ts";
import type { Block } from "./blocks.ts";
import type { Axis, Chart, Line, Moment } from "./chart.ts";
import { isStreamed } from "./percentile-charts.ts";
import { soakCharts } from "./soak-charts.ts";

/** On a plain axis, a line this many times lower than another lies on the floor. */
const LOG_RATIO = 20;
/** Failures of more than this share are drawn against all calls, so that a part does not look like the whole. */
const LARGE_PERCENT = 10;
/** A point stands for about this many calls, as long as enough points are left for a line. */
const POINT = { calls: 20, least: 10 };
/** A median that moves by this factor has changed. */
const CHANGE = 1.5;
/** A run that goes on may not yet have closed a window that ended so lately. */
const CLOSING_MS = 100;

/** Everything that is known over time, on one clock. */
export function timeline(run: RunResult, title = "Over time"): Block {
  const charts = [...callCharts(run), failureChart(run), ...soakCharts(run)];
  const spanMs = Math.max(run.durationMs, ...charts.map(({ x }) => x.values.at(-1) ?? 0));
  const clock = { startMs: Date.parse(run.startedAt), spanMs, moments: momentsOf(run) };
  return { kind: "timeline", title, clock, charts, steps: stepCharts(run) };
}

function momentsOf({
  outages,
  findings,
  snapshot,
  durationMs,
  complete,
  plan,
}: RunResult): Moment[] {
  const read = (snapshot.resources ?? []).flatMap(({ restartsMs = [] }) => restartsMs);
  // A reading comes up to a few seconds late, so the clients' own evidence is preferred.
  const met = findings.flatMap(({ id, evidence: { atMs } }) =>
    id.startsWith("restart-") && typeof atMs === "number" ? atMs : [],
  );
  return [
    ...outages.map(
      ({ isTotal, startMs, durationMs }): Moment => ({
        ...{ kind: isTotal ? "total outage" : "partial outage" },
        ...{ atMs: startMs, forMs: durationMs },
      }),
    ),
    ...(met.length >= read.length ? met : read).map((atMs): Moment => ({ kind: "restart", atMs })),
    ...(complete || durationMs === plan.load.durationMs
      ? [{ kind: "end of load", atMs: durationMs } as const]
      : []),
  ];
}

const percentFailed = (calls: Cohort | Window): number | null =>
  calls.failed > 0 ? Number(((100 * calls.failed) / callsIn(calls)).toPrecision(3)) : null;

const known = (series: Line[]): number[] =>
  series.flatMap(({ values }) => values.filter((value) => value !== null));

const needsLog = (series: Line[]): boolean => {
  const values = known(series);
  return Math.min(...values) > 0 && Math.max(...values) > LOG_RATIO * Math.min(...values);
};

function callCharts(run: RunResult): Chart[] {
  const { windows, durationMs, calls, latencyMs, complete } = run;
  const { widthMs } = run.snapshot.timeline;
  const whole = Math.max(0, Math.floor((durationMs - (complete ? 0 : CLOSING_MS)) / widthMs));
  // The last calls of any run end just after it, and earn a point only by being slow or failing.
  const [next, ...later] = windows.slice(whole);
  const isPlain = next?.failed === 0 && (next.latencyMs?.max ?? 0) < (latencyMs?.p99 ?? 0);
  const endsOnTime = whole > 0 && later.length === 0 && isPlain;
  // No window is saved for a stall at the end, and it must still show.
  const places = range(endsOnTime ? whole : Math.max(windows.length, whole));
  const x = middles(places.length, widthMs);
  // After the load only stragglers end, whose rate would look like a collapse and their median like a jump.
  const isLoaded = (place: number) => place < Math.max(1, whole);

  const spread = (title: string, figure: "latencyMs" | "firstEventMs"): Chart => {
    const series = (["p50", "p99", "max"] as const).map(
      (label): Line => ({
        label,
        values: places.map((place) =>
          label === "max" || isLoaded(place) ? (windows[place]?.[figure]?.[label] ?? null) : null,
        ),
        style: label === "max" ? "dashed" : "line",
      }),
    );
    return { title, unit: "ms", isLog: needsLog(series), x, series };
  };
  const rates = (outcome: "ok" | "failed") =>
    places.map((place) => {
      if (place < whole) return ((windows[place]?.[outcome] ?? 0) * 1000) / widthMs;
      return place === 0 && outcome === "ok" ? calls.perSecond : null;
    });
  const throughput: Line[] = [{ label: "succeeded", values: rates("ok") }];
  if (calls.failed > 0)
    throughput.push({ label: "failed", values: rates("failed"), colour: "bad" });
  return [
    { title: "Throughput", unit: "calls/s", x, series: throughput },
    spread("Latency", "latencyMs"),
    ...(isStreamed(run) ? [spread("First event", "firstEventMs")] : []),
  ];
}

/** By when the calls began: the timeouts that end after the load would otherwise be all that there is. */
function failureChart({ snapshot: { steps, timeline } }: RunResult): Chart {
  const parts = steps.flatMap(({ cohorts }) => cohorts ?? []);
  // Version 0.1.0 kept no cohorts.
  const { x, points } =
    parts.length > 0
      ? pointsOf(COHORTS.merge(parts.map((part) => [part, 0])))
      : { x: middles(timeline.windows.length, timeline.widthMs), points: timeline.windows };
  const series: Line[] = [
    { label: "failed", values: points.map(percentFailed), colour: "bad", style: "bars" },
  ];
  const top = Math.max(...known(series)) > LARGE_PERCENT ? 100 : undefined;
  return { title: "Failures", unit: "% of calls", top, x, series };
}

const middles = (count: number, widthMs: number): Axis => ({
  label: "time",
  values: range(count).map((place) => (place + 0.5) * widthMs),
});

function pointsOf({ widthMs, windows }: Timeline<Cohort>) {
  const wanted = Math.ceil((POINT.calls * windows.length) / sum(windows.map(callsIn)));
  const size = Math.min(wanted, Math.floor(windows.length / POINT.least)) || 1;
  const groups = range(Math.ceil(windows.length / size)).map((place) =>
    windows.slice(place * size, (place + 1) * size),
  );
  const values = groups.map(({ length }, place) => (place * size + length / 2) * widthMs);
  return { x: { label: "time", values }, points: groups.map((group) => COHORTS.join(group)) };
}

/** Those whose speed changed come first, then by whole percents of failures, then the slowest. */
function stepCharts({ snapshot: { steps } }: RunResult): Chart[] {
  if (steps.length < 2) return [];
  return steps
    .flatMap(stepChart)
    .sort((a, b) => b.change - a.change || b.failed - a.failed || b.slowestMs - a.slowestMs)
    .map(({ chart }) => chart);
}

function stepChart({ name, cohorts }: StepSnapshot) {
  if (cohorts === undefined) return [];
  const { x, points } = pointsOf(cohorts);
  const all = COHORTS.join(points);
  const latencies = points.map(({ latency }) => summariseSketch(latency));
  const series = (["p50", "p99"] as const).map(
    (label): Line => ({ label, values: latencies.map((one) => one?.[label] ?? null) }),
  );
  const isLog = needsLog(series);
  if (all.failed > 0)
    series.push({
      ...{ label: "% failed", colour: "bad", style: "share" },
      values: points.map(percentFailed),
    });

  const quarter = Math.ceil(points.length / 4);
  const [early, late] = [points.slice(0, quarter), points.slice(-quarter)].map(
    (part) => summariseSketch(COHORTS.join(part).latency)?.p50,
  );
  const rise = early && late ? late / early : 1;
  return {
    chart: { title: name, unit: "ms", isLog, x, series },
    change: rise > CHANGE ? rise : 1,
    failed: Math.floor(percentFailed(all) ?? 0),
    slowestMs: summariseSketch(all.latency)?.p99 ?? 0,
  };
}
