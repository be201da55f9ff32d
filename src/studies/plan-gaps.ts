import { isDeepStrictEqual } from "node:util";
import type { SavedPlan } from "../result/schema.ts";

/** These change the figures. The seed and the address do not, and a run's length hardly does. */
const SHAPING = {
  clients: "clients",
  rate: "rate",
  arrivals: "arrivals",
  stages: "stages",
  startingClients: "starting clients",
  progress: "progress tokens",
} as const;

/** How two plans differ, where that would pass for a difference between their targets. */
export function planGaps(before: SavedPlan, after: SavedPlan): string[] {
  const shown = (value: unknown) => (value === undefined ? "none" : JSON.stringify(value));
  const loads = (Object.keys(SHAPING) as (keyof typeof SHAPING)[])
    .filter((key) => !isDeepStrictEqual(before.load[key], after.load[key]))
    .map((key) => `${SHAPING[key]} (${shown(before.load[key])} and ${shown(after.load[key])})`);
  return isDeepStrictEqual(before.flows, after.flows) ? loads : ["what they call", ...loads];
}
