import { formatBytes, formatMs, formatRate, formatShare } from "../core/units.ts";
import { Histogram } from "../metrics/histogram.ts";
import type { CallFigures, RunResult } from "../result/schema.ts";
import { COMPARED, COMPARED_BY_STEP, type Compared, type Sample } from "../result/study-schemas.ts";
import { TRANSPORTS } from "../transport/all.ts";
import { mean } from "./statistics.ts";

interface Figure {
  name: string;
  read(run: RunResult): number | undefined;
  format(value: number): string;
  /** Words for a ratio below 1 and above it. */
  ways: [lower: string, higher: string];
  isHigherBetter?: true;
  /** What the user's calls cost, as opposed to how they fared. */
  isCost?: true;
  /** Shown only where it differs. */
  isExtra?: true;
  /** What half a call amounts to. It is added to both sides of a ratio that would hold a zero. */
  halfCall?(sample: Sample): number;
}

const time = (name: string, read: Figure["read"]): Figure => ({
  name,
  read,
  format: formatMs,
  ways: ["faster", "slower"],
});

const percentile = (percent: number): Figure => ({
  ...time(`p${percent}`, ({ snapshot }) => {
    const latencies = Histogram.of(...snapshot.steps.map(({ figures }) => figures.latencyMs));
    return latencies.percentileMs(percent) || undefined;
  }),
  isExtra: true,
});

const perCall = ({ calls }: CallFigures, amount: number) =>
  calls.total > 0 ? amount / calls.total : undefined;

/** What `compare` sets side by side. */
export const FIGURES: Record<Compared, Figure> = {
  "calls.failedShare": {
    name: "failure rate",
    read: (run) => perCall(run, run.calls.failed),
    format: formatShare,
    ways: ["fewer", "more"],
    halfCall: ({ calls }) => 0.5 / calls,
  },
  "latencyMs.p50": time("p50", (run) => run.latencyMs?.p50),
  "latencyMs.p99": time("p99", (run) => run.latencyMs?.p99),
  "latencyMs.mean": { ...time("mean", (run) => run.latencyMs?.mean), isExtra: true },
  "latencyMs.p90": { ...time("p90", (run) => run.latencyMs?.p90), isExtra: true },
  "latencyMs.p75": percentile(75),
  "latencyMs.p25": percentile(25),
  "latencyMs.p10": percentile(10),
  "calls.perSecond": {
    name: "throughput",
    read: ({ calls }) => (calls.total > 0 ? calls.perSecond : undefined),
    format: formatRate,
    ways: ["lower", "higher"],
    isHigherBetter: true,
    halfCall: ({ durationMs }) => 500 / durationMs,
  },
  "firstEventMs.p50": time("first event p50", (run) => run.firstEventMs?.p50),
  "handshakeMs.p50": { ...time("handshake p50", (run) => run.handshakeMs?.p50), isCost: true },
  "traffic.peakConnections": {
    name: "connection count",
    read: ({ traffic }) => traffic.peakConnections || undefined,
    format: (count) => String(Number(count.toFixed(1))),
    ways: ["fewer", "more"],
    isCost: true,
  },
  "traffic.bytesPerCall": {
    name: "traffic per call",
    read: (run) => perCall(run, run.traffic.bytesSent + run.traffic.bytesReceived) || undefined,
    format: formatBytes,
    ways: ["less", "more"],
    isCost: true,
  },
};

const figuresOf = (run: RunResult, metrics: readonly Compared[]): Sample["figures"] =>
  Object.fromEntries(
    metrics
      .map((metric) => [metric, FIGURES[metric].read(run)])
      .filter(([, value]) => value !== undefined),
  );

export const sampleOf = (run: RunResult): Sample => ({
  calls: run.calls.total,
  durationMs: run.durationMs,
  figures: figuresOf(run, COMPARED),
  // A quick or rare step can slow down without moving the overall figures.
  steps: (run.steps.length > 1 ? run.steps : []).map((step) => ({
    ...{ name: step.name, calls: step.calls.total },
    figures: figuresOf({ ...run, ...step, windows: [] }, COMPARED_BY_STEP),
  })),
});

/** One step's part of a round, or all of it. */
export const partOf = (sample: Sample, step: string | undefined): Sample =>
  step === undefined
    ? sample
    : { ...sample, figures: {}, ...sample.steps.find(({ name }) => name === step) };

export const figureName = ({ metric, step }: { metric: Compared; step?: string | undefined }) =>
  `${FIGURES[metric].name}${step === undefined ? "" : ` of ${step}`}`;

/** A side's figure in a typical round: the geometric mean, so that two of them give the ratio. */
export function typical(samples: Sample[], metric: Compared, step?: string): number | undefined {
  const values = samples.flatMap((sample) => partOf(sample, step).figures[metric] ?? []);
  if (values.length === 0) return undefined;
  return values.includes(0) ? mean(values) : Math.exp(mean(values.map(Math.log)));
}

export const sideName = (index: number): string => String.fromCharCode(65 + index);

/** A side's letter, with the first thing that tells all the sides apart. */
export function sideLabel(sides: RunResult[], side: number): string {
  const traits = [
    sides.map(({ target }) => TRANSPORTS[target.transport].title),
    sides.map(({ target }) => target.protocolVersion),
  ].find((all) => new Set(all).size === sides.length);
  return traits ? `${sideName(side)} (${traits[side]})` : sideName(side);
}

export const formatRatio = (ratio: number): string =>
  ratio >= 100 ? ratio.toFixed(0) : ratio >= 0.1 ? ratio.toFixed(2) : ratio.toPrecision(2);
