import { z } from "zod";
import { findingSchema } from "../core/finding.ts";
import { amount, count, spanMs } from "../core/saved.ts";
import {
  agreeing,
  checkResultSchema,
  earnedVerdict,
  headSchema,
  runResultSchema,
  targetSchema,
} from "./schema.ts";

/** In the order in which a difference matters. */
export const COMPARED = [
  "calls.failedShare",
  "latencyMs.p50",
  "latencyMs.p99",
  "latencyMs.mean",
  "latencyMs.p90",
  "latencyMs.p75",
  "latencyMs.p25",
  "latencyMs.p10",
  "calls.perSecond",
  "firstEventMs.p50",
  "handshakeMs.p50",
  "traffic.peakConnections",
  "traffic.bytesPerCall",
] as const;
export type Compared = (typeof COMPARED)[number];

export const COMPARED_BY_STEP = [
  "calls.failedShare",
  "latencyMs.p50",
  "latencyMs.p99",
  "latencyMs.mean",
] as const satisfies Compared[];

const figures = z.partialRecord(z.enum(COMPARED), amount);

const sampleSchema = z.object({
  calls: count,
  durationMs: spanMs,
  figures,
  steps: z.array(z.object({ name: z.string(), calls: count, figures })).default([]),
});
/** What one side measured in one round. */
export type Sample = z.infer<typeof sampleSchema>;

const differenceSchema = z.object({
  metric: z.enum(COMPARED),
  step: z.string().optional().describe("Absent where it is of all calls"),
  side: count.describe("An index into `sides`; the ratio is this side's figure over side 0's"),
  ratio: amount,
  low: amount.nullable().describe("The 95% interval over rounds; null where there are none"),
  high: amount.nullable(),
  significant: z.boolean().nullable().describe("After Holm's correction for all the differences"),
});
export type Difference = z.infer<typeof differenceSchema>;

const compareSchema = z.object({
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
export type CompareResult = z.infer<typeof compareSchema>;

export const compareResultSchema = compareSchema.check(
  earnedVerdict,
  agreeing<CompareResult>("differences", ({ differences, sides }) =>
    differences.every(({ side }) => side < sides.length),
  ),
  agreeing<CompareResult>("rounds", ({ rounds, sides }) => rounds.length === sides.length),
  agreeing<CompareResult>("checks", ({ checks, sides }) => checks.length === sides.length),
);

const capacityStepSchema = z.object({
  rate: amount.describe("Flows per second: those offered, or those that the users made"),
  users: count.optional().describe("With --by users"),
  held: z.boolean(),
  stoppedEarly: z.boolean(),
  isSustained: z.boolean().describe("A long run, to confirm an answer").default(false),
  broke: z.array(findingSchema).describe("Why it did not hold; `not-tested` blames the generator"),
  run: runResultSchema,
});
export type CapacityStep = z.infer<typeof capacityStepSchema>;

export const capacityResultSchema = z
  .object({
    kind: z.literal("capacity"),
    ...headSchema.shape,
    summary: z.string(),
    target: targetSchema,
    capacity: z.object({
      perSecond: amount.describe("The highest rate of flows that held; 0 if none did"),
      users: count.optional().describe("With --by users, the most that held; 0 if none did"),
      callsPerSecond: amount.optional().describe("The calls of theirs that succeeded"),
      sessions: count.optional().describe("The most that they kept open; 2026-07-28 has none"),
      limitedBy: z
        .enum(["target", "generator", "max-rate", "max-users"])
        .nullable()
        .describe("Null if the search was interrupted before it met a limit"),
      confirmed: z.boolean(),
      steps: z.array(capacityStepSchema),
    }),
  })
  .check(earnedVerdict);
export type CapacityResult = z.infer<typeof capacityResultSchema>;
