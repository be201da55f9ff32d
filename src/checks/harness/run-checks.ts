import type { Finding } from "../../core/finding.ts";
import { CheckContext } from "./context.ts";
import type { Harness } from "./harness.ts";
import { CHECK_IDS, type CheckId } from "./ids.ts";
import { type Conclusion, findingOf, type Judgement } from "./judgement.ts";
import { deferred, investigate } from "./obstacles.ts";
import type { CheckPlan } from "./plan.ts";
import { CHECKS } from "./registry.ts";
import { detectVariants } from "./variants.ts";

/** How far the checks have come. It is read as it stands when they are stopped. */
export interface CheckProgress {
  context?: CheckContext;
  ids: CheckId[];
  found: Map<CheckId, Finding>;
}

export const askedIds = ({ only }: CheckPlan): CheckId[] =>
  CHECK_IDS.filter((id) => only?.includes(id) ?? true);

export async function waitsForHold(ids: CheckId[]): Promise<boolean> {
  const files = await Promise.all(ids.map((id) => CHECKS[id]()));
  return files.some((file) => file.waitsForHold);
}

/** These still have something to show where clients cannot coexist. */
const NEEDS_NO_COMPANY: CheckId[] = ["connect", "concurrency", "isolation"];

/** Makes contact, and then runs the checks side by side. */
export async function runChecks(
  harness: Harness,
  state: CheckProgress,
  onFinding: (finding: Finding) => void,
): Promise<void> {
  const running = new Map<CheckId, Promise<void>>();
  const judged = new Map<CheckId, Judgement>();
  const late = new Map<CheckId, Conclusion>();
  const context = new CheckContext(harness, await detectVariants(harness), (isAwaited) =>
    Promise.all(state.ids.filter(isAwaited).map((id) => running.get(id))),
  );
  state.context = context;
  const record = (id: CheckId, judgement: Judgement, isFinal: boolean) => {
    if (harness.isClosed) return;
    const finding = findingOf(id, judgement);
    judged.set(id, judgement);
    state.found.set(id, finding);
    if (isFinal) onFinding(finding);
  };
  const run = async (id: CheckId) => {
    // The wait for the file also puts every check on the map before any asks for another.
    const { check } = await CHECKS[id]();
    const ruledOut = NEEDS_NO_COMPANY.includes(id) ? undefined : context.withoutCompany;
    const outcome = ruledOut ?? (await check(context));
    if (typeof outcome === "function") return void late.set(id, outcome);
    const judgement = await investigate(context, outcome);
    record(id, judgement, judgement.restsOn === undefined);
  };

  if (context.variants.length > 0)
    for (const id of state.ids) await (await CHECKS[id]()).prepare?.(context);
  // Whatever was asked for, the finding that another points to is shown.
  const reason = context.detection.failure?.code === "NO_ENDPOINT" ? "buffering" : "connect";
  const isWanted = (id: CheckId) =>
    state.ids.includes(id) ||
    (id === reason && context.variants.length === 0) ||
    [...judged.values()].some(({ evidence }) => evidence.explainedBy === id);
  do {
    state.ids = CHECK_IDS.filter(isWanted);
    for (const id of state.ids) if (!running.has(id)) running.set(id, run(id));
    await Promise.all(running.values());
  } while (CHECK_IDS.some((id) => isWanted(id) && !running.has(id)));

  const open = [...judged].filter(([, { restsOn }]) => restsOn !== undefined).map(([id]) => id);
  const defer = (isFinal: boolean) => {
    for (const [id, judgement] of judged)
      if (open.includes(id)) record(id, deferred(id, judgement, judged), isFinal);
  };
  defer(false);
  for (const [id, conclude] of late) record(id, await conclude(judged), true);
  // A late conclusion may explain what none of the others did.
  defer(true);
}
