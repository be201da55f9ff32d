import { isDeepStrictEqual } from "node:util";
import { describeFates, fatesAfter, type Mishap } from "../../clients/recovery.ts";
import type { Failure, FailureKind } from "../../core/failure.ts";
import { type Finding, type FixPart, fixFields } from "../../core/finding.ts";
import { demandsTask } from "../../mcp/task-support.ts";
import type { CheckId } from "./ids.ts";

/** What a check, or a part of one, concludes. */
export interface Judgement extends Pick<Finding, "status" | "summary" | "evidence"> {
  fix: FixPart[];
  /** The failed request that it rests on. If another check's fault causes such failures, it gives way to that. */
  restsOn?: Failure | undefined;
  /** The kinds of failure that this fault causes in other checks. */
  causes?: FailureKind[];
  /** What a client meets here. The finding says which ones go on after it. */
  mishap?: Mishap | undefined;
}

/** The parts of a `CheckContext` that name a failed request. */
interface FailureNames {
  failedRequests: WeakMap<Failure, { name: string }>;
  describe(failure: Failure): string;
}

/** What a check may give in place of a judgement, to be asked once all the others are over. */
export type Conclusion = (others: ReadonlyMap<CheckId, Judgement>) => Promise<Judgement>;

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

export function findingOf(id: string, judged: Judgement): Finding {
  const { status, summary, evidence, fix, mishap } = judged;
  const fates = mishap && fatesAfter(mishap);
  return {
    id,
    status,
    summary: fates ? `${summary} ${describeFates(fates)}` : summary,
    evidence: fates ? { ...evidence, fates } : evidence,
    ...fixFields(fix),
  };
}

export const SESSION_LOST: Mishap = { isSessionLost: true };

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

/** One fault gives one finding, to which the checks that it hinders point. It is shown even if it was not asked for. */
export const seeFinding = (id: CheckId, obstacle: string): Judgement =>
  judgement("not-tested")(`${obstacle} See \`${id}\`.`, { explainedBy: id });

export const UNREACHED = seeFinding("connect", "There was no session to test with.");
export const THROTTLED = notTested(
  "The check was rate-limited.",
  "Exempt this machine from the rate limit, or name fewer checks with --only.",
);
export const HTTP_ONLY = notTested("This applies only to HTTP.");

/** Its cause is looked for afterwards, in `obstacles.ts`. */
export function couldNotProbe(context: FailureNames, failure: Failure): Judgement {
  if (failure.kind === "rate-limited") return THROTTLED;
  const { name = "A request" } = context.failedRequests.get(failure) ?? {};
  return { ...notTested(`${name} failed: ${context.describe(failure)}.`), restsOn: failure };
}

/** The server is up, and would not serve this client. */
export const wasTurnedAway = ({ kind }: Failure): boolean =>
  kind === "auth" || kind === "rate-limited" || kind === "session-lost";

/** Room for a list of problems in one message. */
export const LIST_CHARS = 600;

const INVALID_PARAMS = -32602;

/** The call reached the tool, which would not take these arguments, or a plain call. */
export const isToolRefusal = (failure: Failure): boolean =>
  failure.kind === "tool-error" || failure.code === INVALID_PARAMS || demandsTask(failure);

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
      // Only if every fault rests on a failed request can another finding explain them all.
      restsOn: groups.flat().every(({ restsOn }) => restsOn) ? groups[0][0].restsOn : undefined,
      mishap: groups.flat().find(({ mishap }) => mishap)?.mishap,
      causes: groups.flat().flatMap(({ causes = [] }) => causes),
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
  variants: { label: string }[],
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
export async function inEveryVariant<Variant extends { label: string }>(
  { variants }: { variants: Variant[] },
  judge: (variant: Variant) => Promise<VariantJudgement>,
  inapplicable?: Judgement,
) {
  return acrossVariants(variants, await Promise.all(variants.map(judge)), inapplicable);
}
