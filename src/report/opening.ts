// How every report opens: the verdict and why, then the findings, the gravest first.
import type { Finding } from "../core/finding.ts";
import { formatCount } from "../core/units.ts";
import { reasonOf, thresholdOf } from "../result/reasons.ts";
import type { Result } from "../result/result.ts";
import type { RunResult } from "../result/schema.ts";
import { wasAskedFor } from "../soak/judges/untested.ts";
import type { Block } from "./blocks.ts";

const STATUSES: [Finding["status"], string][] = [
  ["fail", "failed"],
  ["warn", "warned"],
  ["not-tested", "not tested"],
  ["pass", "passed"],
];

/** The findings that name a cause, by what they can explain. */
const CAUSES = {
  failures: /^(failure-pattern|restart-\d+)$/,
  slowness: /^(interference|bottleneck)$/,
};
/** What a job was run to learn, which is given in full even if it passed. */
const ANSWER = /^(capacity|[A-Z] against A|restart-\d+|bottleneck)$/;

/** Our own trouble explains any other doubt, and a full check stays open for no other check than this. */
const ROOT_DOUBT = /^(generator|buffering)$/;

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
  // A run can pass its thresholds while one step holds up the others.
  const aside = verdict === "pass" && kind === "run" ? causeIn(result, CAUSES.slowness) : undefined;
  const said = reason || answer ? [reason, answer] : [aside ? `${facts}.` : facts, aside];
  const headline = said.filter(Boolean).join(" ");

  const isQuoted = (one: Finding) =>
    one === lead || [ANSWER, ...Object.values(CAUSES)].some((ids) => ids.test(one.id));
  const rest = result.findings.flatMap((one): Finding[] => {
    if (!isQuoted(one)) return [one];
    const summary = sentencesOf(one.summary).filter((sentence) => !headline.includes(sentence));
    return summary.join("") || one.fix || one.status === "fail"
      ? [{ ...one, summary: summary.join(" ") }]
      : [];
  });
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
    { kind: "findings", findings: onceForEachCause(shown) },
    { kind: "passes", findings: folded, where: passedWhere },
  ];
}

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
  const about = thresholdOf(finding)?.metric.kind ?? finding.id.replace(/^[A-Z]: /, "");
  if (run === undefined) return reason;
  const cause = ["errors", "outage", "availability", "lost-sessions", "error-drift"].includes(about)
    ? (causeIn(run, CAUSES.failures) ?? commonestFailure(run))
    : ["time", "throughput", "queue", "latency-drift"].includes(about) &&
      causeIn(run, CAUSES.slowness);
  return cause ? `${reason} ${cause}` : reason;
}

function causeIn({ findings }: Result, ids: RegExp): string | undefined {
  const cause = findings.find(
    ({ id, status }) => ids.test(id) && (status === "warn" || status === "fail"),
  );
  return cause && firstSentence(cause);
}

function commonestFailure({ failures, calls }: RunResult): string | undefined {
  const [commonest] = Object.entries(failures).sort(([, a], [, b]) => b.count - a.count);
  if (commonest === undefined) return undefined;
  const [kind, { count }] = commonest;
  return `${count === calls.failed ? "Every failure" : `Of the failures, ${formatCount(count)}`} ended as ${kind}.`;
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
    const ids = findings.filter((one) => one.status === status).map(({ id }) => id);
    const which = isNamed && status === "fail" ? ` (${ids.join(", ")})` : "";
    return ids.length > 0 ? `${ids.length} ${word}${which}` : [];
  });
  return counts.join(", ");
}
