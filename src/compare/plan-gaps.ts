import { isDeepStrictEqual } from "node:util";
import type { SavedPlan } from "../result/schema.ts";
import type { Load } from "../scenario/plan.ts";

/** How long a run lasts and what guards it. Any other setting, a future one included, shapes the load. */
const HARMLESS: string[] = [
  ...(["seed", "durationMs", "count", "warmupMs"] satisfies (keyof Load)[]),
  ...(["timeoutMs", "maxInFlight", "maxMessageBytes"] satisfies (keyof Load)[]),
];

/** Where a flow goes is what is being compared. */
const callsOf = ({ flows }: SavedPlan) => flows.map((flow) => ({ ...Object(flow), target: null }));

/** How two plans differ, where that would pass for a difference between their targets. */
export function planGaps(before: SavedPlan, after: SavedPlan): string[] {
  const shown = (value: unknown) => JSON.stringify(value) ?? "none";
  const loads = (Object.keys({ ...before.load, ...after.load }) as (keyof Load)[])
    .filter(
      (key) => !HARMLESS.includes(key) && !isDeepStrictEqual(before.load[key], after.load[key]),
    )
    .map((key) => `${key} (${shown(before.load[key])} and ${shown(after.load[key])})`);
  return [
    ...(isDeepStrictEqual(callsOf(before), callsOf(after)) ? [] : ["what they call"]),
    ...(isDeepStrictEqual(before.data, after.data) ? [] : ["their data"]),
    ...loads,
  ];
}
