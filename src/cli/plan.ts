import type { Plan } from "../scenario/plan.ts";
import { toPlan } from "../scenario/scenario.ts";
import { type Flags, flagAt, scenarioFrom } from "./flags.ts";

/** The plan for a command line's TARGET and flags. */
export async function planFrom(
  target: string | undefined,
  command: string[] | undefined,
  flags: Flags,
): Promise<Plan> {
  return toPlan(scenarioFrom(target, command, flags), flagAt);
}
