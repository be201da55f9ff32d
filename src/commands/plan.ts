import { isObject } from "../core/json.ts";
import type { Plan } from "../scenario/plan.ts";
import { dotted } from "../scenario/problems.ts";
import { type Scenario, toPlan } from "../scenario/scenario.ts";

/** The plan of a scenario, of the file that holds one, or of a bare URL. `clients` overrides its own. */
export async function planOf(
  given: Scenario | string,
  isSoak = false,
  clients?: number,
): Promise<Plan> {
  const sized = (scenario: unknown) =>
    clients !== undefined && isObject(scenario)
      ? { ...scenario, load: { ...(scenario.load as object), clients } }
      : scenario;
  if (typeof given !== "string") return toPlan(sized(given), dotted, ".", isSoak);
  if (/^https?:\/\//i.test(given)) return planOf({ target: given }, isSoak, clients);
  const { readScenarioFile } = await import("../scenario/scenario-file.ts");
  const { scenario, locate, folder } = readScenarioFile(given);
  return toPlan(sized(scenario), locate, folder, isSoak);
}
