// How every report opens: the verdict and why, then the findings, the gravest first.
import type { Finding } from "../core/finding.ts";
import { shorten } from "../core/text.ts";
import { formatCount } from "../core/units.ts";
import { reasonOf, thresholdOf } from "../result/reasons.ts";
import type { Result } from "../result/result.ts";
import type { CallFigures, RunResult } from "../result/schema.ts";
import { wasAskedFor } from "../soak/judges/untested.ts";
import { type Block, bySteps, namesOf } from "./blocks.ts";

const STATUSES: [Finding["status"], string][] = [
  ["fail", "failed"],
  ["warn", "warned"],
  ["not-tested", "not tested"],
  ["pass", "passed"],
];

/** The findings and the metrics of thresholds that have a cause to look for. */
const ABOUT = {
  failures: ["errors", "outage", "availability", "lost-sessions", "error-drift"],
  slowness: ["time", "throughput", "queue", "latency-drift"],
};
/** The findings that name one, the most telling first. */
const CAUSES = {
  failures: [/^restart-\d+$/, /^failure-pattern$/, /^bottleneck$/],
  slowness: [/^interference$/, /^bottleneck$/],
};
/** What a job was run to learn, which is given in full even if it passed. */
const ANSWER = /^(capacity|[A-Z] against A|[A-Z]: max-regression|restart-\d+|bottleneck)$/;

/** Our own trouble explains any other doubt, and a full check stays open for no other check than this. */
const ROOT_DOUBT = /^(generator|buffering)$/;

/** So many steps with the same trouble get one line. */
const MANY_STEPS = 4;
/** A line and a half. The list of failures has the rest. */
const MAX_QUOTE_LENGTH = 120;

export interface Opening {
  /** The job's own conclusion, which the headline always gives. */
  answer?: string;
  /** What was done. It is the headline if nothing went wrong. */
  facts?: string;
  details: string[];
  /** Where the passes were measured, if not everywhere. */
  passedWhere?: string;
  /** The calls that a finding is about. */
  runOf?(finding: Finding): RunResult | undefined;
}

const sentencesOf = (text: string): string[] => text.split(/(?<=\.) (?![a-z])/);
const firstSentence = ({ summary }: Finding): string => sentencesOf(summary)[0] ?? "";

export function opening(result: Result, own: Opening): Block[] {
  const { verdict, complete, kind } = result;
  const { answer = "", facts = "", details, passedWhere = "" } = own;
  const lead = leadOf(result);
  const isAnswered = lead !== undefined && answer.includes(firstSentence(lead));
  const reason =
    lead && !isAnswered
      ? explain(lead, own.runOf?.(lead))
      : verdict !== "pass" && !complete && !answer && `The ${kind} was stopped before its end.`;
  const aside = verdict === "pass" && kind === "run" ? besideAPass(result) : undefined;
  const said = reason || answer ? [reason, answer] : [aside ? `${facts}.` : facts, aside];
  const headline = said.filter(Boolean).join(" ");

  const rest = unsaid(result.findings, headline, lead);
  const passes = rest.filter(({ id, status }) => status === "pass" && !ANSWER.test(id));
  const folded = passes.length > 1 ? passes : [];
  const rank = (one: Finding) =>
    one.id === lead?.id ? -1 : STATUSES.findIndex(([status]) => status === one.status);
  const shown = rest.filter((one) => !folded.includes(one)).sort((a, b) => rank(a) - rank(b));
  return [
    {
      ...{ kind: "verdict", verdict, headline },
      details: [headline.includes(facts) ? "" : facts, ...details].filter(Boolean),
    },
    { kind: "findings", findings: onceForEachCause(worstOfSteps(shown)) },
    { kind: "passes", findings: folded, where: passedWhere },
  ];
}

/** A run can pass while one step holds up the others, and a soak while nobody reads the server's memory. */
function besideAPass(result: Result): string | undefined {
  const unread = result.findings.find(
    ({ id, status }) => id === "memory-growth" && status === "not-tested",
  );
  return causeIn(result, CAUSES.slowness) ?? (unread && firstSentence(unread));
}

/** Takes out of each finding what the headline quotes from it, and what the finding of its cause says too. */
function unsaid(findings: Finding[], headline: string, lead: Finding | undefined): Finding[] {
  const causes = findings.filter(({ id }) =>
    Object.values(CAUSES)
      .flat()
      .some((ids) => ids.test(id)),
  );
  return findings.flatMap((one) => {
    const isCause = causes.includes(one);
    const said = [
      ...(isCause || one === lead || !wasAskedFor(one) || ANSWER.test(one.id) ? [headline] : []),
      ...(isCause ? [] : causes.map(({ summary }) => summary)),
    ];
    const left = sentencesOf(one.summary).filter(
      (sentence) => !said.some((text) => text.includes(sentence)),
    );
    const isStillListed = left.length > 0 || one.fix || one.status === "fail";
    return isStillListed ? { ...one, summary: left.join(" ") || "As above." } : [];
  });
}

/** When a server goes down, each of fifty steps misses the same threshold. */
const worstOfSteps = (findings: Finding[]): Finding[] =>
  bySteps(findings, MANY_STEPS).flatMap(({ name, alike }) => {
    const missOf = ({ evidence: { observed, limit } }: Finding) =>
      Math.abs(Number(observed) - Number(limit)) || 0;
    const [worst] = alike.toSorted((a, b) => missOf(b) - missOf(a));
    if (worst === undefined || alike.length === 1) return alike;
    return { ...worst, id: name, summary: `The worst is ${worst.id}: ${worst.summary}` };
  });

/** The finding that decided the verdict. A missed threshold is a symptom, so any other says more. */
export function leadOf({ verdict, complete, findings }: Result): Finding | undefined {
  if (verdict === "pass" || (verdict === "inconclusive" && !complete)) return undefined;
  const deciding = findings.filter((one) =>
    verdict === "fail" ? one.status === "fail" : one.status === "not-tested" && wasAskedFor(one),
  );
  const firstOf = (isIt: (one: Finding) => boolean) => deciding.find(isIt);
  return (
    firstOf(({ id, status }) => status === "not-tested" && ROOT_DOUBT.test(id)) ??
    firstOf((one) => thresholdOf(one) === undefined) ??
    deciding[0]
  );
}

/** What went wrong and, where the run shows it, why. */
export function explain(finding: Finding, run: RunResult | undefined): string {
  const reason = reasonOf(finding, firstSentence(finding));
  if (run === undefined) return reason;
  const { metric, scope } = thresholdOf(finding) ?? {};
  const about = metric?.kind ?? finding.id.replace(/^[A-Z]: /, "");
  const step =
    scope?.kind === "step" ? run.steps.find(({ name }) => name === scope.name) : undefined;
  const causes = ABOUT.failures.includes(about)
    ? [commonestFailure(step ?? run), causeIn(run, CAUSES.failures)]
    : [ABOUT.slowness.includes(about) && causeIn(run, CAUSES.slowness)];
  return [reason, ...causes].filter(Boolean).join(" ");
}

/** That nothing was saturated is worth a finding, and is no cause. */
function causeIn({ findings }: Result, ids: RegExp[]): string | undefined {
  const named = findings.filter(
    ({ status, evidence: { saturated } }) =>
      (status === "warn" || status === "fail") &&
      !(Array.isArray(saturated) && saturated.length === 0),
  );
  const [cause] = ids.flatMap((pattern) => named.filter(({ id }) => pattern.test(id)));
  return cause && firstSentence(cause);
}

/** Version 0.1.0 counted only the kinds, and its examples may be the rarest messages. */
function commonestFailure({ failures, calls }: CallFigures): string | undefined {
  const [commonest] = Object.entries(failures)
    .flatMap(([kind, { count, causes }]) => causes ?? { message: kind, count })
    .sort((a, b) => b.count - a.count);
  if (commonest === undefined) return undefined;
  const { message, count } = commonest;
  const share =
    count === calls.failed
      ? "Every failure"
      : `The commonest failure, ${formatCount(count)} of ${formatCount(calls.failed)},`;
  return `${share} was "${shorten(message, MAX_QUOTE_LENGTH)}".`;
}

/** Findings that one cause kept from being tested say so once. */
function onceForEachCause(findings: Finding[]): Finding[] {
  const byCause = new Map<unknown, Finding>();
  for (const one of findings) {
    const cause = one.status === "not-tested" ? `${one.summary}\n${one.fix}` : one;
    const first = byCause.get(cause);
    byCause.set(cause, first ? { ...first, id: `${first.id}, ${one.id}` } : one);
  }
  return [...byCause.values()];
}

/** `2 failed, 5 passed`. With `isNamed`, it says which failed. */
export function tally(findings: Finding[], isNamed = false): string {
  const counts = STATUSES.flatMap(([status, word]) => {
    const some = findings.filter((one) => one.status === status);
    const which = isNamed && status === "fail" ? ` (${namesOf(some)})` : "";
    return some.length > 0 ? `${some.length} ${word}${which}` : [];
  });
  return counts.join(", ");
}
