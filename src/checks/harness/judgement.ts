import { isDeepStrictEqual } from "node:util";
import type { Failure } from "../../core/failure.ts";
import { type Finding, type FixPart, fixFields } from "../../core/finding.ts";
import type { CheckContext } from "./context.ts";
import type { ProtocolVariant } from "./variants.ts";

/** What a check, or a part of one, concludes. */
export interface Judgement extends Pick<Finding, "status" | "summary" | "evidence"> {
  fix: FixPart[];
}

/** Probes the target, and hands what it gathered to a pure judge. */
export type Check = (context: CheckContext) => Promise<Judgement>;

/** Advice, in the order that it is read. */
export type Fix = string | FixPart | undefined | Fix[];

export const partsOf = (fix: Fix): FixPart[] =>
  Array.isArray(fix)
    ? fix.flatMap(partsOf)
    : typeof fix === "string"
      ? [{ text: fix }]
      : fix
        ? [fix]
        : [];

export const findingOf = (id: string, { fix, ...judged }: Judgement): Finding => ({
  id,
  ...judged,
  ...fixFields(fix),
});

const judgement =
  (status: Finding["status"]) =>
  (summary: string, evidence: Finding["evidence"] = {}, fix?: Fix): Judgement => ({
    status,
    summary,
    evidence,
    fix: partsOf(fix),
  });

export const pass = judgement("pass");
export const warn = judgement("warn");
export const fail = judgement("fail");

/** `remedy` says what would make it testable. */
export const notTested = (summary: string, remedy?: Fix): Judgement =>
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

export const couldNotProbe = (context: CheckContext, failure: Failure): Judgement =>
  failure.kind === "rate-limited"
    ? THROTTLED
    : notTested(
        `The probe failed: ${context.describe(failure)}.`,
        "Mend that, or the other findings, and check again.",
      );

/** The server is up, and would not serve this client. */
export const wasTurnedAway = ({ kind }: Failure): boolean =>
  kind === "auth" || kind === "rate-limited" || kind === "session-lost";

const GRAVITY = ["fail", "not-tested", "warn", "pass"];

/** Judgements that name the same fault, or measured the same things, differ only in their figures. */
const topicOf = ({ evidence, summary }: Judgement): unknown =>
  evidence.fault ??
  evidence.cause ??
  evidence.pattern ??
  evidence.limit ??
  (Object.keys(evidence).join() || summary);

/** Those of the gravest status, grouped by topic. */
function gravestByTopic<T extends Judgement>(judgements: T[]): [T, ...T[]][] {
  const status = GRAVITY.find((grave) => judgements.some((one) => one.status === grave));
  const groups = new Map<unknown, [T, ...T[]]>();
  for (const one of judgements.filter((one) => one.status === status))
    groups.set(topicOf(one), [...(groups.get(topicOf(one)) ?? []), one] as [T, ...T[]]);
  return [...groups.values()];
}

/** The gravest of several judgements, with the words and the fix of each fault that is as grave. */
export function gravest(judgements: (Judgement | undefined)[]): Judgement | undefined {
  const groups = gravestByTopic(judgements.filter((one) => one !== undefined));
  const parts = groups.flatMap(([{ fix }]) => fix);
  return (
    groups[0] && {
      ...groups[0][0],
      summary: [...new Set(groups.flat().map(({ summary }) => summary))].join(" "),
      fix: parts.filter(
        (part, at) => at === parts.findIndex((one) => isDeepStrictEqual(one, part)),
      ),
    }
  );
}

/** What a check concludes about one variant: nothing where it does not apply, or one judgement for each part. */
type VariantJudgement = Judgement | undefined | (Judgement | undefined)[];

/** One judgement for all variants. Each topic is said once, under its variants unless that is all of them. */
export function acrossVariants(
  variants: Pick<ProtocolVariant, "label">[],
  judgements: VariantJudgement[],
  inapplicable = UNREACHED,
): Judgement {
  if (variants.length === 0) return UNREACHED;
  const parts = judgements.map((some) => [some].flat().filter((one) => one !== undefined));
  const worst = gravest(parts.flat());
  if (worst === undefined || variants.length === 1) return worst ?? inapplicable;

  const groups = gravestByTopic(
    variants.flatMap(({ label }, at) => parts[at]?.map((one) => ({ ...one, label })) ?? []),
  );
  const labels = groups.map((group) => [...new Set(group.map(({ label }) => label))]);
  const isShared = labels.every(({ length }) => length === variants.length);
  const sentences = groups.map((group, at) => {
    const needsLabel = !isShared && !isDeepStrictEqual(labels[at], labels[at - 1]);
    const said = gravest(group.filter(({ label }) => label === group[0].label))?.summary;
    return needsLabel ? `[${labels[at]?.join(", ")}] ${said}` : said;
  });
  const byVariant = Object.fromEntries(
    variants.flatMap(({ label }, at) => {
      const status = gravest(parts[at] ?? [])?.status;
      return status ? [[label, status]] : [];
    }),
  );
  return { ...worst, summary: sentences.join(" "), evidence: { ...worst.evidence, byVariant } };
}

/** Judges every variant at once. */
export async function inEveryVariant(
  { variants }: CheckContext,
  judge: (variant: ProtocolVariant) => Promise<VariantJudgement>,
  inapplicable?: Judgement,
) {
  return acrossVariants(variants, await Promise.all(variants.map(judge)), inapplicable);
}
