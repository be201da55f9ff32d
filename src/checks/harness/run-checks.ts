import type { Finding } from "../../core/finding.ts";
import { CheckContext } from "./context.ts";
import type { Harness } from "./harness.ts";
import { CHECK_IDS, type CheckId } from "./ids.ts";
import { findingOf } from "./judgement.ts";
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
  const checks = await Promise.all(ids.map((id) => CHECKS[id]()));
  return checks.some((check) => "waitsForHold" in check);
}

/** Makes contact, and then runs the checks side by side. */
export async function runChecks(
  harness: Harness,
  state: CheckProgress,
  onFinding: (finding: Finding) => void,
): Promise<void> {
  const running = new Map<CheckId, Promise<void>>();
  const context = new CheckContext(harness, await detectVariants(harness), (isAwaited) =>
    Promise.all(state.ids.filter(isAwaited).map((id) => running.get(id))),
  );
  state.context = context;
  // Whatever was asked for, the reason that nothing could be tested is shown.
  const reason = context.detection.failure?.code === "NO_ENDPOINT" ? "buffering" : "connect";
  if (context.variants.length === 0)
    state.ids = CHECK_IDS.filter((id) => state.ids.includes(id) || id === reason);

  const run = async (id: CheckId) => {
    // The wait for the file also puts every check on the map before any asks for another.
    const { check } = await CHECKS[id]();
    const finding = findingOf(id, await check(context));
    if (harness.isClosed) return;
    state.found.set(id, finding);
    onFinding(finding);
  };
  for (const id of state.ids) running.set(id, run(id));
  await Promise.all(running.values());
}
