import type { Failure } from "../core/failure.ts";
import type { Finding } from "../core/finding.ts";
import type { Subject } from "./subject.ts";
import type { Way } from "./ways.ts";

/** A finding without its id. */
export type Judgement = Omit<Finding, "id">;

/** Probes the subject, and hands what it gathered to a pure judge. */
export type Check = (subject: Subject) => Promise<Judgement>;

const judgement =
  (status: Finding["status"]) =>
  (summary: string, evidence: Finding["evidence"] = {}, fix?: string): Judgement => ({
    status,
    summary,
    evidence,
    ...(fix && { fix }),
  });

export const pass = judgement("pass");
export const warn = judgement("warn");
export const fail = judgement("fail");

/** `remedy` says what would make it testable. */
export const notTested = (summary: string, remedy?: string): Judgement =>
  judgement("not-tested")(summary, {}, remedy);

export const UNREACHED = notTested(
  "There was no session to test with.",
  "Mend the other findings first.",
);
export const THROTTLED = notTested(
  "The probe was rate-limited.",
  "Exempt this machine, or name fewer checks with --only.",
);
export const HTTP_ONLY = notTested("This applies only to HTTP.");

export const couldNotProbe = (subject: Subject, failure: Failure): Judgement =>
  failure.kind === "rate-limited"
    ? THROTTLED
    : notTested(
        `The probe failed: ${subject.describe(failure)}.`,
        "Mend that, or the other findings, and check again.",
      );

/** The server is up, and would not serve this client. */
export const wasTurnedAway = ({ kind }: Failure): boolean =>
  kind === "auth" || kind === "rate-limited" || kind === "session-lost";

const GRAVITY = ["fail", "not-tested", "warn", "pass"];

/** The gravest of several judgements, with the words of all that are as grave and a fix for each fault. */
export function gravest(judgements: (Judgement | undefined)[]): Judgement | undefined {
  const given = judgements.filter((one) => one !== undefined);
  const status = GRAVITY.find((grave) => given.some((one) => one.status === grave));
  const alike = given.filter((one) => one.status === status);
  const faultOf = ({ evidence }: Judgement) => evidence.fault ?? evidence.cause ?? evidence.pattern;
  const fixes = alike
    .filter((one) => one === alike.find((other) => faultOf(other) === faultOf(one)))
    .flatMap(({ fix }) => fix ?? []);
  const summary = [...new Set(alike.map((one) => one.summary))].join(" ");
  return (
    alike[0] && {
      ...alike[0],
      summary,
      ...(fixes.length > 0 && { fix: [...new Set(fixes)].join("\n") }),
    }
  );
}

const withoutNumbers = (text: string) => text.replace(/(?<!HTTP )\b\d[\d.,]*( m?s\b)?/g, "");

/** Gives each sentence once, under the labels of the ways that it holds for, unless that is all of them. */
function sayOnce(judged: { label: string; summary: string }[], wayCount: number): string {
  const sentences = new Map<string, { text: string; labels: Set<string> }>();
  for (const { label, summary } of judged) {
    for (const text of summary.split(/(?<=\.) (?=[A-Z])/)) {
      const known = sentences.get(withoutNumbers(text)) ?? { text, labels: new Set() };
      known.labels.add(label);
      sentences.set(withoutNumbers(text), known);
    }
  }
  const all = [...sentences.values()];
  if (all.every(({ labels }) => labels.size === wayCount))
    return all.map(({ text }) => text).join(" ");
  const headings = all.map(({ labels }) => `[${[...labels].join(", ")}] `);
  return all
    .map(({ text }, at) => (headings[at] === headings[at - 1] ? "" : headings[at]) + text)
    .join(" ");
}

/** One judgement from one for each way. A way to which the check does not apply gives undefined. */
export function acrossWays(
  ways: Way[],
  judgements: (Judgement | undefined)[],
  inapplicable = UNREACHED,
): Judgement {
  if (ways.length === 0) return UNREACHED;
  if (ways.length === 1) return judgements[0] ?? inapplicable;
  const judged = ways.flatMap(({ label }, index) =>
    judgements[index] ? { ...judgements[index], label } : [],
  );
  const worst = gravest(judgements);
  if (worst === undefined) return inapplicable;

  const byWay = Object.fromEntries(judged.map(({ label, status }) => [label, status]));
  const alike = judged.filter(({ status }) => status === worst.status);
  return { ...worst, summary: sayOnce(alike, ways.length), evidence: { ...worst.evidence, byWay } };
}

/** Judges every way at once. */
export async function inEveryWay(
  { ways }: Subject,
  judge: (way: Way) => Promise<Judgement | undefined>,
  inapplicable?: Judgement,
) {
  return acrossWays(ways, await Promise.all(ways.map(judge)), inapplicable);
}
