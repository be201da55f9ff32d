import { formatBytes, formatMs, formatRate, formatShare } from "../core/units.ts";
import type { RunResult } from "../result/schema.ts";
import { COMPARED, type Compared, type Sample } from "../result/study-schemas.ts";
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
  /** What half a call amounts to. It is added to both sides of a ratio that would hold a zero. */
  halfCall?(sample: Sample): number;
}

const time = (name: string, read: Figure["read"]): Figure => ({
  name,
  read,
  format: formatMs,
  ways: ["faster", "slower"],
});

const perCall = ({ calls }: RunResult, amount: number) =>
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

export const sampleOf = (run: RunResult): Sample => ({
  calls: run.calls.total,
  durationMs: run.durationMs,
  figures: Object.fromEntries(
    COMPARED.map((metric) => [metric, FIGURES[metric].read(run)]).filter(
      ([, value]) => value !== undefined,
    ),
  ),
});

/** A side's figure in a typical round: the geometric mean, so that two of them give the ratio. */
export function typical(samples: Sample[], metric: Compared): number | undefined {
  const values = samples.flatMap(({ figures }) => figures[metric] ?? []);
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
