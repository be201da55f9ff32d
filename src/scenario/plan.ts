import { z } from "zod";
import type { JsonObject } from "../core/json.ts";
import type { Target } from "../mcp/target.ts";

export const loadSchema = z.object({
  clients: z.number(),
  rate: z.number().optional().describe("Flows started per second; absent in a closed loop"),
  arrivals: z.enum(["even", "poisson"]),
  stages: z
    .array(z.object({ durationMs: z.number(), to: z.number() }))
    .describe("Each ramps the rate or, in a closed loop, the number of clients at work"),
  startingClients: z.number().optional().describe("Where the stages of a closed loop start"),
  durationMs: z.number().optional(),
  count: z.number().optional(),
  warmupMs: z.number(),
  timeoutMs: z.number(),
  maxInFlight: z.number().optional(),
  maxMessageBytes: z.number(),
  progress: z.boolean(),
  seed: z.number(),
});
export type Load = z.infer<typeof loadSchema>;

export interface Step {
  name: string;
  method: string;
  params: JsonObject;
}

export interface Flow {
  name: string;
  steps: Step[];
}

/** All that a run is to do, checked and with defaults filled in. Plain data, so it can cross to a thread. */
export interface Plan {
  target: Target;
  load: Load;
  flows: Flow[];
  /** In their normal spelling, the defaults included. */
  thresholds: string[];
}
