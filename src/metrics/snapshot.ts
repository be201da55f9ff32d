import { z } from "zod";
import { NOTICE_KINDS } from "../core/notice.ts";
import { amount, count, dateTime, offsetMs, spanMs } from "../core/saved.ts";
import { slowestSchema } from "./call-details.ts";
import { countFailures, failuresSchema } from "./failures.ts";
import { outageSchema } from "./outages.ts";
import { overrunsSchema } from "./overruns.ts";
import { recentCallsSchema } from "./recent-calls.ts";
import { encodedSchema } from "./saved-histogram.ts";
import { resourceSchema } from "./series.ts";
import { streamsSchema } from "./streams.ts";
import { cohortsSchema, timelineSchema } from "./timeline.ts";
import { outcomesSchema } from "./traits.ts";

export const CALL_FIGURES = [
  "latencyMs",
  "serviceMs",
  "headersMs",
  "firstEventMs",
  "eventGapMs",
] as const;
export type CallFigure = (typeof CALL_FIGURES)[number];

export const byFigure = <T>(make: (figure: CallFigure) => T): Record<CallFigure, T> =>
  Object.fromEntries(CALL_FIGURES.map((figure) => [figure, make(figure)])) as Record<CallFigure, T>;

const ownDelays = encodedSchema
  .describe("For each that our own process may have delayed, the most that it added")
  .default(null);

const stepSchema = z.object({
  name: z.string(),
  ok: count,
  cancelled: count,
  okInside: count.describe("Successes that ended inside the measured interval"),
  okOnTime: z
    .number()
    .describe("What throughput adds to those, for calls that were slow and yet not behind")
    .default(0),
  failures: failuresSchema,
  figures: z.object(byFigure(() => encodedSchema)),
  failedFigures: z
    .object(byFigure(() => encodedSchema))
    .describe("Calls that `figures` leaves out"),
  ownDelays,
  slowest: slowestSchema.optional(),
  sizes: encodedSchema.optional().describe("Of results, with a byte in place of a microsecond"),
  held: encodedSchema.optional().describe("How long calls waited before a session took them"),
  tasksAccepted: encodedSchema.optional().describe("How long calls took to become tasks"),
  taskPolls: encodedSchema.optional(),
  cohorts: cohortsSchema.optional().describe("A step's calls by when they were due"),
  answered: z
    .object({ firstMs: offsetMs, lastMs: offsetMs })
    .optional()
    .describe("When the first and the last call that named an instance ended"),
});
export type StepSnapshot = z.infer<typeof stepSchema>;

export const trafficSchema = z
  .object({ peakConnections: count, bytesSent: amount, bytesReceived: amount })
  .describe(
    "From the start of the measured interval. Bytes are counted inside TLS; on stdio a process is a connection",
  );

/** How the windows of a run fared against one threshold. */
const windowTallySchema = z.object({
  id: z.string(),
  judged: count,
  missed: count,
  excused: count.describe("Missed by no more than our own delays explain"),
  worst: z.object({ value: z.number(), startMs: offsetMs }).optional(),
});
export type WindowTally = z.infer<typeof windowTallySchema>;

const incidentSchema = z.object({
  ...{ startMs: offsetMs, lastFailureMs: offsetMs, recoveredMs: offsetMs.nullable() },
  ...{ callsLost: count, handshakesLost: count, sessionsLost: count },
});

export const snapshotSchema = z.object({
  startedAt: dateTime,
  durationMs: spanMs,
  fillingMs: spanMs
    .describe("How long after the start the first flows were still short of their last call")
    .default(0),
  complete: z.boolean(),
  unfinished: count.describe("Calls still in flight when the run was interrupted"),
  steps: z.array(stepSchema),
  flows: z
    .array(stepSchema)
    .describe("Whole flows, without their pauses. Empty where the plan is one call"),
  instances: z.array(stepSchema).describe("The same calls by the backend that answered"),
  byClient: z
    .array(stepSchema)
    .optional()
    .describe("The same calls by the client that --as played"),
  overruns: overrunsSchema.optional(),
  outcomes: outcomesSchema.optional().describe("What was known of the calls, by how they ended"),
  handshakes: z.object({
    ok: count,
    failures: failuresSchema,
    durations: encodedSchema,
    failedDurations: encodedSchema,
    ownDelays,
  }),
  clients: count,
  traffic: trafficSchema,
  stalledMs: spanMs.describe("The longest stall of a step, proven an outage or not").default(0),
  lockedOutMs: amount.describe("The time that clients went unserved, summed over them"),
  starvedClients: count.describe("Those that did for over half of the run").default(0),
  lostSessions: z.object({ sessions: count, clients: count }).default({ sessions: 0, clients: 0 }),
  outages: z.array(outageSchema),
  incidents: z
    .array(incidentSchema)
    .optional()
    .describe("Only in results of 0.1.0, whose `outages` hold no losses"),
  sleptMs: amount.describe("How much of the interval the generator spent in long stalls"),
  streams: streamsSchema.optional(),
  windowTallies: z.array(windowTallySchema).optional(),
  resources: z.array(resourceSchema).optional(),
  timeline: timelineSchema,
  recentCalls: recentCallsSchema.optional(),
  notices: z.partialRecord(
    z.enum(NOTICE_KINDS),
    z.object({ count, examples: z.array(z.string()) }),
  ),
  generator: z.object({
    lag: encodedSchema,
    loopDelay: encodedSchema,
    busyShare: z.number(),
    cpuMs: z.number(),
    peakInFlight: count,
    longestStallMs: spanMs.default(0),
  }),
});

/** All that a run, or a part of one, measured. Plain data; every figure is derived from it. */
export type Snapshot = z.infer<typeof snapshotSchema>;

export const countCalls = ({ ok, failures }: StepSnapshot): number => ok + countFailures(failures);
