import { chanceOfAtLeast, chanceOfAtMost } from "../core/chance.ts";
import type { Finding } from "../core/finding.ts";
import { counted, formatCount, formatMs } from "../core/units.ts";
import { type Measured, type Misses, observe } from "./observation.ts";
import { holds, type Threshold } from "./threshold.ts";

/** Evidence that luck would give less often than this is believed. */
const DOUBT = 0.05;
/** The search for a run that is long enough takes steps of this factor. */
const LONGER = 1.1;

/** Why a threshold was not tested, as `evidence.doubt`. */
export type Doubt = "no-sample" | "few-calls" | "generator";

/**
 * A threshold that was missed fails, unless our own trouble explains the miss. One that was met
 * passes if the calls are enough to rule out twice the misses that it allows. A default asks for no
 * such proof. As nobody chose it for a rare step, one error there is not yet a failure.
 */
export function judgeThreshold(
  threshold: Threshold,
  measured: Measured,
  isDefault = false,
): Finding {
  const { value, words, least, most, misses, why } = observe(threshold, measured);
  const finding = (status: Finding["status"], summary: string, more?: object): Finding => ({
    ...{ id: threshold.id, status, summary },
    evidence: { observed: value ?? null, limit: threshold.value, ...misses, ...more },
  });
  const untested = (doubt: Doubt, but: string, more?: object) =>
    finding("not-tested", `${words}${but}.`, { doubt, ...more });

  if (value === undefined) return untested("no-sample", "");
  const isMet = holds(threshold, value);
  if ([least, most].some((bound) => bound !== undefined && holds(threshold, bound) !== isMet))
    return untested("generator", `, but ${why}`);

  const mayBeLuck = isMet ? isLuckyPass : isUnluckyMiss;
  const needsProof = isMet ? !isDefault : isDefault && threshold.scope !== undefined;
  if (!(misses && needsProof && mayBeLuck(misses)))
    return finding(isMet ? "pass" : "fail", `${words}.`);

  let scale = 1;
  while (mayBeLuck(scaled(misses, scale))) scale *= LONGER;
  const neededMs = scale * measured.snapshot.durationMs;
  const noun = threshold.metric.kind === "time" ? "sample" : "call";
  return {
    ...untested("few-calls", `, but ${counted(misses.total, noun)} cannot show it`, { neededMs }),
    fix: `That needs about ${formatCount(scale * misses.total)}: run this load for ${formatMs(neededMs)}.`,
  };
}

const scaled = ({ missed, total, allowedShare }: Misses, scale: number): Misses => ({
  missed: Math.floor(missed * scale),
  total: Math.ceil(total * scale),
  allowedShare,
});

/** The odds are doubled and not the share, so that a median's stays below one. */
const isLuckyPass = ({ missed, total, allowedShare }: Misses): boolean =>
  allowedShare > 0 &&
  missed < total &&
  chanceOfAtMost(missed, total, (2 * allowedShare) / (1 + allowedShare)) > DOUBT;

const isUnluckyMiss = ({ missed, total, allowedShare }: Misses): boolean =>
  chanceOfAtLeast(missed, total, allowedShare / 2) > DOUBT;

/** How often a target that only just meets a failed threshold would miss it by so much. 0 for other findings. */
export function chanceOfMiss({ evidence }: Finding): number {
  const { missed, total, allowedShare } = evidence as Partial<Misses>;
  return missed && total && allowedShare ? chanceOfAtLeast(missed, total, allowedShare) : 0;
}
