import type { JsonObject } from "../core/json.ts";
import type { Scope } from "../scenario/templates.ts";
import type { ReadyCall, ReadyFlow } from "./script.ts";

/** A captured value is not known until the run, so this stands in for it. */
export const STAND_IN = "<captured>";

/** The calls of one flow as they would be sent, with no server. */
export function rehearse(
  { steps }: ReadyFlow,
  flowNumber: number,
  clients: number,
): { call: ReadyCall; params: JsonObject }[] {
  const scope: Scope = {
    flowNumber,
    clientNumber: flowNumber % clients,
    captured: undefined,
    standIn: STAND_IN,
  };
  return steps.flatMap(({ calls }) =>
    calls.map((call) => ({ call, params: call.request(scope).spec.params ?? {} })),
  );
}
