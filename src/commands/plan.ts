import type { Plan } from "../scenario/plan.ts";
import { dotted } from "../scenario/problems.ts";
import { type Scenario, toPlan } from "../scenario/scenario.ts";

/** The plan of a scenario, or of the file that holds one. */
export async function planOf(given: Scenario | string, isSoak = false): Promise<Plan> {
  if (typeof given !== "string") return toPlan(given, dotted, ".", isSoak);
  const { readScenarioFile } = await import("../scenario/scenario-file.ts");
  const { scenario, locate, folder } = readScenarioFile(given);
  return toPlan(scenario, locate, folder, isSoak);
}
