import { chanceOfAtLeast } from "../core/chance.ts";
import type { Finding } from "../core/finding.ts";
import { range, sum } from "../core/numbers.ts";
import { formatMs, formatShare } from "../core/units.ts";
import { Histogram } from "../metrics/histogram.ts";
import { sketchValues } from "../metrics/sketch.ts";
import type { Snapshot, StepSnapshot } from "../metrics/snapshot.ts";
import { COHORTS, type Cohort } from "../metrics/timeline.ts";

const ID = "baseline.distribution";
/** Many latencies of many steps are tried, so luck has to be this rare in each. */
const DOUBT = 1e-4;
/** One pause of the machine can slow fewer calls than this. Then they must come in most of the run's parts. */
const HICCUP = { share: 0.01, parts: 10 };
/** A cold start can hide slow calls among its own, so the runs are also compared without these shares of them. */
const COLD_SHARES = [0.2, 0.5];
/** Two runs on one machine differ by this much with no change at all. */
const LEAST_MS = 1;
/** The latencies that are tried lie this far apart. It is also how coarse a sketch is. */
const STEP = 2 ** (1 / 16);

type Values = [ms: number, count: number][];

/** Some of one step's latencies, in the parts of the run that they came from. */
interface Sample {
  parts: Values[];
  /** How many of them our own trouble may have slowed by more than this. */
  delayedBy(ms: number): number;
}

const countOver = (ms: number, values: Values) => sum(values.map(([one, n]) => (one > ms ? n : 0)));

function sampleOf(step: StepSnapshot, skippedShare: number): Sample {
  const own = Histogram.of(step.ownDelays).values();
  const delayedBy = (ms: number) => countOver(ms, own);
  if (skippedShare === 0)
    return { parts: [Histogram.of(step.figures.latencyMs).values()], delayedBy };
  const all: Cohort[] = step.cohorts?.windows ?? [];
  const warm = all.slice(Math.ceil(skippedShare * all.length));
  const edge = (part: number) => Math.round((part * warm.length) / HICCUP.parts);
  const parts = range(HICCUP.parts).map((part) =>
    sketchValues(COHORTS.join(warm.slice(edge(part), edge(part + 1))).latency),
  );
  return { parts, delayedBy };
}

/** The latencies that more calls now exceed, by the allowance, than luck explains. */
function excessesIn(now: Sample, before: Sample, allowed: number) {
  const [nows, befores] = [now.parts.flat(), before.parts.flat()];
  const [total, earlier] = [countOver(-1, nows), countOver(-1, befores)];
  if (total === 0 || earlier === 0) return [];
  const filled = befores.filter(([, count]) => count > 0).map(([ms]) => ms);
  const leastMs = Math.max(Math.min(...filled), 0.001);
  const tried = Math.ceil(Math.log(Math.max(...filled, leastMs) / leastMs) / Math.log(STEP)) + 1;
  return range(tried).flatMap((nth) => {
    const baseMs = leastMs * STEP ** nth;
    const limitMs = Math.max(baseMs * (1 + allowed) * STEP, baseMs + LEAST_MS);
    const [slow, wasSlow] = [countOver(limitMs, nows), countOver(baseMs, befores)];
    const isLuck = (count: number) =>
      chanceOfAtLeast(count, count + wasSlow, total / (total + earlier)) > DOUBT;
    const [share, shareBefore] = [slow / total, wasSlow / earlier];
    if (share <= shareBefore || isLuck(slow)) return [];
    const worseParts = now.parts.filter(
      (part) => countOver(limitMs, part) > shareBefore * countOver(-1, part),
    );
    if (share - shareBefore < HICCUP.share && 2 * worseParts.length <= HICCUP.parts) return [];
    const theirs = Math.max(
      ...range(8).map((power) => {
        const delayMs = (limitMs - baseMs) * (2 ** power - 1);
        return countOver(limitMs + delayMs, nows) - now.delayedBy(delayMs);
      }),
    );
    return { limitMs, share, shareBefore, mayBeOurs: theirs <= 0 || isLuck(theirs) };
  });
}

/** Looks for a regression at any latency, in any step. */
export function distributionFinding(run: Snapshot, baseline: Snapshot, allowed: number): Finding {
  const [worst] = run.steps
    .flatMap((step) => {
      const earlier = baseline.steps.find(({ name }) => name === step.name);
      if (earlier === undefined) return [];
      return [...COLD_SHARES, ...(earlier.cohorts ? [] : [0])].flatMap((skipped) =>
        excessesIn(sampleOf(step, skipped), sampleOf(earlier, skipped), allowed).map((one) => ({
          ...{ ...one, step: step.name, excess: one.share - one.shareBefore },
        })),
      );
    })
    .sort((a, b) => +a.mayBeOurs - +b.mayBeOurs || b.excess - a.excess || b.limitMs - a.limitMs);
  if (worst === undefined) {
    const summary = "No step has clearly more slow calls than the baseline, at any latency.";
    return { id: ID, status: "pass", summary, evidence: {} };
  }
  const { step, limitMs, share, shareBefore, mayBeOurs } = worst;
  const said = `${formatShare(share)} of the calls of ${step} took over ${formatMs(limitMs)}, where the baseline allows ${formatShare(shareBefore)}`;
  return {
    id: ID,
    status: mayBeOurs ? "not-tested" : "fail",
    summary: `${said}${mayBeOurs ? ", but mcp-soak's own delay could explain it" : ""}.`,
    evidence: { step, limitMs, share, baseline: shareBefore },
  };
}
