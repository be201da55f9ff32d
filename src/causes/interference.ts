import type { Finding } from "../core/finding.ts";
import { formatMs } from "../core/units.ts";
import type { Snapshot } from "../metrics/snapshot.ts";
import {
  ascending,
  countBelow,
  inFlightAt,
  percentile,
  SAME_TIME_MS,
  type StepCalls,
  stepCalls,
} from "./step-calls.ts";
import { effectOf } from "./step-effect.ts";

/** Luck may accuse some step of a run at most this often. */
const DOUBT = 0.01;
/** Less than this is not worth anyone's time. */
const HARM = { leastMultiple: 1.5, leastMs: 10 };
/** A step that does this share of the harm in return is an equal, and the load is at fault. */
const MUTUAL_SHARE = 0.5;
/** Steps that begin together this often, and have nearly as strong a case, cannot be told apart. */
const TWINS = { togetherShare: 0.8, strengthShare: 0.5 };
/** More would not fit a sentence. */
const MAX_NAMED = 3;

type Case = NonNullable<ReturnType<typeof caseAgainst>>;

/** Names the step that makes others slow while it runs. With no such step it says nothing. */
export function interference({ recentCalls }: Snapshot): Finding[] {
  if (recentCalls === undefined) return [];
  const lastMs = Math.max(...recentCalls.steps.map(({ marks }) => marks.at(-1)?.[0] ?? 0));
  const steps = recentCalls.steps
    .map(({ name, marks }) => stepCalls(name, marks, lastMs - recentCalls.fromMs))
    .filter(({ timed }) => timed.length > 0);
  const leastStrength = Math.log((steps.length * (steps.length - 1)) / DOUBT);
  // Each victim accuses one step: that with the strongest case.
  const cases = steps.flatMap((victim) => {
    const [best, ...rivals] = steps
      .flatMap((step) => (step !== victim && caseAgainst(step, victim, leastStrength)) || [])
      .sort((a, b) => b.strength - a.strength);
    if (best === undefined) return [];
    const twins = rivals.filter((rival) => areTwins(best, rival));
    return { ...best, twins: twins.map(({ step }) => step.name) };
  });
  const [worst] = cases.sort((a, b) => b.strength - a.strength);
  if (worst === undefined) return [];
  const its = cases.filter(({ step }) => step === worst.step);
  return [
    describe(
      worst,
      worst.twins,
      its.map(({ victim }) => victim.name),
    ),
  ];
}

function caseAgainst(step: StepCalls, victim: StepCalls, leastStrength: number) {
  // No call holds up another for longer than it runs.
  if (step.reachMs < HARM.leastMs) return undefined;
  const strength = effectOf(step, victim);
  if (strength < leastStrength || effectOf(victim, step) > MUTUAL_SHARE * strength)
    return undefined;
  const harm = harmOf(step, victim);
  return harm && { step, victim, strength, ...harm };
}

/** The victim's latency with few of the step's calls in flight, and with many. */
function harmOf(step: StepCalls, victim: StepCalls) {
  const inFlight = inFlightAt(step, victim);
  const few = percentile(ascending(inFlight), 10);
  const many = Math.max(few + 1, percentile(ascending(inFlight), 90));
  const latenciesMs = (least: number, most: number) =>
    ascending(
      inFlight.flatMap((calls, at) =>
        calls >= least && calls <= most ? (victim.timed[at]?.latencyMs ?? []) : [],
      ),
    );
  const [calm, busy] = [latenciesMs(0, few), latenciesMs(many, Infinity)];
  return [50, 90]
    .map((percent) => ({
      ...{ percent, few, many },
      ...{ calmMs: percentile(calm, percent), busyMs: percentile(busy, percent) },
    }))
    .find(
      ({ calmMs, busyMs }) => busyMs > Math.max(HARM.leastMultiple * calmMs, calmMs + HARM.leastMs),
    );
}

function areTwins(best: Case, rival: Case): boolean {
  const startsMs = rival.step.marks.map(([atMs]) => atMs);
  const together = best.step.marks.filter(
    ([atMs]) =>
      countBelow(startsMs, atMs + SAME_TIME_MS) > countBelow(startsMs, atMs - SAME_TIME_MS),
  );
  return (
    rival.strength > TWINS.strengthShare * best.strength &&
    together.length > TWINS.togetherShare * best.step.marks.length
  );
}

function describe(worst: Case, twins: string[], victims: string[]): Finding {
  const { step, victim, percent, few, many, calmMs, busyMs } = worst;
  const suspects = [step.name, ...twins];
  const running = many > 1 ? `${many} or more of its calls run` : "it runs";
  const otherwise = few > 0 ? `with ${few} or fewer` : "when it does not";
  const more = victims.slice(1, MAX_NAMED + 1).join(", ");
  const summary = [
    `${suspects.join(" or ")} holds up other steps: the p${percent} of ${victim.name} is ${formatMs(busyMs)} while ${running}, and ${formatMs(calmMs)} ${otherwise}.`,
    more && `It also holds up ${more}${victims.length > MAX_NAMED + 1 ? " and more" : ""}.`,
    twins.length > 0 && "These begin together, so call them apart to learn which it is.",
  ];
  return {
    id: "interference",
    status: "warn",
    summary: summary.filter(Boolean).join(" "),
    evidence: {
      ...(twins.length > 0 ? { suspects } : { culprit: step.name }),
      ...{ victims, percent, busyMs, calmMs },
    },
    fix: "It blocks the server's event loop, or holds a pool that the others need. Move synchronous work to a thread, or give this step a pool of its own.",
  };
}
