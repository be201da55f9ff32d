import type { Finding } from "../core/finding.ts";
import { CHECK_IDS, CHECKS, type CheckId } from "./all.ts";
import type { Lab } from "./lab.ts";
import type { CheckPlan } from "./plan.ts";
import { Subject } from "./subject.ts";
import { approach } from "./ways.ts";

/** How far the checks have come. It is read as it stands when they are stopped. */
export interface Examination {
  subject?: Subject;
  ids: CheckId[];
  found: Map<CheckId, Finding>;
}

export const askedIds = ({ only }: CheckPlan): CheckId[] =>
  CHECK_IDS.filter((id) => only?.includes(id) ?? true);

export async function waitsForHold(ids: CheckId[]): Promise<boolean> {
  const checks = await Promise.all(ids.map((id) => CHECKS[id]()));
  return checks.some((check) => "holds" in check);
}

/** Makes contact, and then runs the checks side by side. */
export async function examine(
  lab: Lab,
  state: Examination,
  onFinding: (finding: Finding) => void,
): Promise<void> {
  const running = new Map<CheckId, Promise<void>>();
  const subject = new Subject(lab, await approach(lab), (isAwaited) =>
    Promise.all(state.ids.filter(isAwaited).map((id) => running.get(id))),
  );
  state.subject = subject;
  // Whatever was asked for, the reason that nothing could be tested is shown.
  const reason = subject.approach.failure?.code === "NO_ENDPOINT" ? "buffering" : "connect";
  if (subject.ways.length === 0)
    state.ids = CHECK_IDS.filter((id) => state.ids.includes(id) || id === reason);

  const run = async (id: CheckId) => {
    // The wait for the file also puts every check on the map before any asks for another.
    const { check } = await CHECKS[id]();
    const finding = { id, ...(await check(subject)) };
    if (lab.isClosed) return;
    state.found.set(id, finding);
    onFinding(finding);
  };
  for (const id of state.ids) running.set(id, run(id));
  await Promise.all(running.values());
}
