import { z } from "zod";
import { findingSchema } from "../core/finding.ts";
import { checkResultSchema, headSchema, runResultSchema, targetSchema } from "./schema.ts";

/** In the order in which a difference matters. */
export const COMPARED = [
  "calls.failedShare",
  "latencyMs.p50",
  "latencyMs.p99",
  "calls.perSecond",
  "firstEventMs.p50",
  "handshakeMs.p50",
  "traffic.peakConnections",
  "traffic.bytesPerCall",
] as const;
export type Compared = (typeof COMPARED)[number];

const sampleSchema = z.object({
  calls: z.number(),
  durationMs: z.number(),
  figures: z.partialRecord(z.enum(COMPARED), z.number()),
});
/** What one side measured in one round. */
export type Sample = z.infer<typeof sampleSchema>;

const differenceSchema = z.object({
  metric: z.enum(COMPARED),
  side: z.number().describe("An index into `sides`; the ratio is this side's figure over side 0's"),
  ratio: z.number(),
  low: z.number().nullable().describe("The 95% interval over rounds; null where there are none"),
  high: z.number().nullable(),
  significant: z.boolean().nullable().describe("After Holm's correction for all the differences"),
});
export type Difference = z.infer<typeof differenceSchema>;

export const compareResultSchema = z.object({
  kind: z.literal("compare"),
  ...headSchema.shape,
  summary: z.string(),
  sides: z.array(runResultSchema).min(2).describe("Each side's rounds, joined into one run"),
  rounds: z
    .array(z.array(sampleSchema))
    .describe("For each side, its finished rounds; none for a saved run"),
  differences: z.array(differenceSchema),
  checks: z.array(checkResultSchema.nullable()).describe("For each side, with --check"),
});
export type CompareResult = z.infer<typeof compareResultSchema>;

const capacityStepSchema = z.object({
  rate: z.number().describe("Flows offered per second"),
  held: z.boolean(),
  stoppedEarly: z.boolean(),
  broke: z.array(findingSchema).describe("Why it did not hold; `not-tested` blames the generator"),
  run: runResultSchema,
});
export type CapacityStep = z.infer<typeof capacityStepSchema>;

export const capacityResultSchema = z.object({
  kind: z.literal("capacity"),
  ...headSchema.shape,
  summary: z.string(),
  target: targetSchema,
  capacity: z.object({
    perSecond: z.number().describe("The highest rate of flows that held; 0 if none did"),
    limitedBy: z
      .enum(["target", "generator", "max-rate"])
      .nullable()
      .describe("Null if the search was interrupted before it met a limit"),
    confirmed: z.boolean(),
    steps: z.array(capacityStepSchema),
  }),
});
export type CapacityResult = z.infer<typeof capacityResultSchema>;
