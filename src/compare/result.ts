import { type Finding, verdictOf } from "../core/finding.ts";
import { VERSION } from "../core/version.ts";
import { type CheckResult, type RunResult, SCHEMA_VERSION } from "../result/schema.ts";
import type { CompareResult, Difference, Sample } from "../result/study-schemas.ts";
import { differencesOf, isLevel, isWorse, leans, type Pairing, pairingOf } from "./differences.ts";
import { FIGURES, figureName, formatRatio, sideLabel, sideName, typical } from "./figures.ts";
import { regressionFindings } from "./gate.ts";
import { planGaps } from "./plan-gaps.ts";

/** A figure that reads this much worse, though the rounds cannot prove it, forbids a plain "faster". */
const SUSPECT = { ratio: 2, leaningRatio: 1.1 };

interface Measurements {
  sides: RunResult[];
  rounds: Sample[][];
  checks: (CheckResult | null)[];
  complete: boolean;
  startedAt: string;
  durationMs: number;
}

/** Derives the differences and the verdict from what each side measured. */
export function compareResult(compared: Measurements, maxRegression?: number): CompareResult {
  const { sides, rounds, checks } = compared;
  const pairings = sides.slice(1).map((_, index) => pairingOf(sides, rounds, index + 1));
  const differences = differencesOf(pairings);
  const conclusions = pairings.map((pairing, index) =>
    conclude(
      sides,
      index + 1,
      pairing,
      differences.filter(({ side }) => side === index + 1),
    ),
  );
  const pace = paceFinding(sides);
  const gates =
    maxRegression === undefined ? [] : regressionFindings(pairings, maxRegression, pace.length > 0);
  const findings = [
    ...conclusions.map(({ finding }) => finding),
    ...gates,
    ...pace,
    ...planFindings(sides),
    ...revisionFindings(sides),
    ...sides.flatMap((side, index) =>
      [...side.findings, ...(checks[index]?.findings ?? [])].map((finding) => ({
        ...finding,
        id: `${sideName(index)}: ${finding.id}`,
      })),
    ),
  ];
  const parts = [...sides, ...checks.filter((check) => check !== null)];
  const complete = compared.complete && parts.every((part) => part.complete);
  const isOpen = parts.some(({ verdict }) => verdict === "inconclusive");
  return {
    schemaVersion: SCHEMA_VERSION,
    kind: "compare",
    verdict: verdictOf(findings, complete, (one) => isOpen || gates.includes(one)),
    summary: [
      ...conclusions.map(({ headline }) => headline),
      ...gates.flatMap(({ status, summary }) => (status === "pass" ? [] : summary)),
      ...pace.map(() => "The generator set the pace."),
    ].join(" "),
    findings,
    notes: notes(compared, differences),
    toolVersion: VERSION,
    ...compared,
    complete,
    differences,
  };
}

function conclude(sides: RunResult[], side: number, pairing: Pairing, differences: Difference[]) {
  const name = sideName(side);
  const [label, baseLabel] = [sideLabel(sides, side), sideLabel(sides, 0)];
  const say = (difference: Difference) => sentence(difference, pairing);
  const conclusion = (status: Finding["status"], headline: string, more: string[]) => ({
    headline,
    finding: {
      id: `${name} against A`,
      status,
      summary: [headline, ...more].join(" "),
      evidence: { side, rounds: pairing.base.length },
    },
  });

  if (differences.every(({ significant }) => significant === null)) {
    const median = differences.find(({ metric }) => metric === "latencyMs.p50");
    const headline = median
      ? `${say(median)} Single runs cannot show whether that is noise.`
      : `${name} and A have no latencies to compare.`;
    return conclusion("not-tested", headline, []);
  }
  const clear = differences.filter(({ significant }) => significant);
  const status = clear.some(isWorse) ? "warn" : "pass";
  const [first] = clear;
  if (first && !FIGURES[first.metric].isCost) {
    const isOpposed = (one: Difference) =>
      !FIGURES[one.metric].isCost && isWorse(one) !== isWorse(first);
    const isSuspect = (one: Difference) =>
      isWorse(one) && one.ratio > (leans(one) ? SUSPECT.leaningRatio : SUSPECT.ratio);
    // To be quick at failing is no merit, so nothing offsets more failures.
    const isFailing = first.metric === "calls.failedShare";
    const opposed = differences.filter((one) => isOpposed(one) && !(isFailing && isWorse(first)));
    const against = opposed.find((one) => one.significant) ?? opposed.find(isSuspect);
    const rest = clear.filter(
      (one) => one !== first && one !== against && !FIGURES[one.metric].isExtra,
    );
    if (against) {
      const headline = `The result is mixed for ${label} against ${baseLabel}: ${say(first)} But ${say(against)}`;
      return conclusion("warn", headline, rest.map(say));
    }
    const [better, worse] = isFailing
      ? ["fails less often", "fails more often"]
      : ["is faster", "is slower"];
    const way = `${label} ${isWorse(first) ? worse : better} than ${baseLabel}`;
    return conclusion(status, `${way}: ${say(first)}`, rest.map(say));
  }
  const scope = first ? " in latency, throughput or failures" : "";
  return conclusion(
    status,
    `${label} and ${baseLabel} show no clear difference${scope}.`,
    clear.map(say),
  );
}

function sentence(difference: Difference, pairing: Pairing): string {
  const { metric, step, side, ratio, low, high } = difference;
  const { format } = FIGURES[metric];
  const subject = `${sideName(side)}'s ${figureName(difference)} is`;
  const [base = 0, other = 0] = [pairing.base, pairing.other].map((one) =>
    typical(one, metric, step),
  );
  if (base === 0 || other === 0) return `${subject} ${format(other)}, and A's ${format(base)}.`;
  const [from, to] = [low ?? ratio, high ?? ratio].map(formatRatio);
  const interval = from === to ? "" : ` (95% interval ${from} to ${to})`;
  return `${subject} ${formatRatio(ratio)}x A's${interval}.`;
}

function paceFinding(sides: RunResult[]): Finding[] {
  const paced = sides.flatMap(({ generator }, index) => (generator.saturated ? index : []));
  if (paced.length === 0) return [];
  return [
    {
      id: "generator",
      status: "warn",
      summary: `The generator, and not the target, set the pace for ${paced.map(sideName).join(" and ")}, so the ratios partly describe the generator.`,
      evidence: { sides: paced },
      fix: "Compare at a --rate that the generator can keep up, or with fewer clients.",
    },
  ];
}

const planFindings = ([base, ...others]: RunResult[]): Finding[] =>
  others.flatMap(({ plan }, index): Finding[] => {
    const gaps = base ? planGaps(base.plan, plan) : [];
    if (gaps.length === 0) return [];
    const summary = `The plans of A and ${sideName(index + 1)} differ in ${gaps.join(", ")}, which may explain any difference.`;
    return [{ id: "plans", status: "warn", summary, evidence: { side: index + 1, gaps } }];
  });

const revisionFindings = ([base, ...others]: RunResult[]): Finding[] =>
  others.flatMap(({ target }, index): Finding[] => {
    const { transport, protocolVersion } = base?.target ?? target;
    if (target.transport === transport || target.protocolVersion === protocolVersion) return [];
    const summary = `A speaks ${protocolVersion} and ${sideName(index + 1)} ${target.protocolVersion}, so the revision differs as well as the transport, and either may explain a difference.`;
    return [{ id: "revisions", status: "warn", summary, evidence: { side: index + 1 } }];
  });

function notes({ sides, checks, complete }: Measurements, differences: Difference[]): string[] {
  const isHeldBack = (one: Difference) => one.significant === false && !isLevel(one) && leans(one);
  return [
    !complete && "The comparison was interrupted. A round that was cut short is in no interval.",
    differences.some(isHeldBack) &&
      "Among many figures some differ by chance, so a difference counts only if it is well clear of the noise, and 2% or more.",
    sides.every(({ plan }) => plan.load.rate !== undefined) &&
      "--rate sets the throughput, so it differs only where a side falls behind. `capacity` finds each side's limit.",
    checks.every((check) => check === null) &&
      sides.some(({ target }) => target.transport === "legacy-sse") &&
      "These rounds do not test legacy SSE's weak points: proxies that cut idle streams, and requests that reach another instance. --check looks for both.",
  ].filter((note) => typeof note === "string");
}
