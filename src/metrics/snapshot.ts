import { z } from "zod";
import { FAILURE_KINDS } from "../core/failure.ts";
import { NOTICE_KINDS } from "../core/notice.ts";
import { encodedSchema } from "./histogram.ts";
import { incidentSchema } from "./incidents.ts";
import { stretchSchema } from "./outages.ts";
import { resourceSchema } from "./series.ts";
import { streamsSchema } from "./streams.ts";
import { timelineSchema } from "./timeline.ts";

export const MAX_EXAMPLES = 3;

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

const exampleSchema = z.object({
  at: z.string().describe("When the call ended, in UTC"),
  message: z.string(),
  status: z.number().optional(),
  requestId: z.number().optional().describe("The JSON-RPC id"),
  traceId: z.string().optional().describe("The response's X-Request-Id, or a header like it"),
});

export const failuresSchema = z.partialRecord(
  z.enum(FAILURE_KINDS),
  z.object({ count: z.number(), examples: z.array(exampleSchema) }),
);
export type Failures = z.infer<typeof failuresSchema>;

const stepSchema = z.object({
  name: z.string(),
  ok: z.number(),
  cancelled: z.number(),
  okInside: z.number().describe("Successes that ended inside the measured interval"),
  failures: failuresSchema,
  figures: z.object(byFigure(() => encodedSchema)),
  failedFigures: z
    .object(byFigure(() => encodedSchema))
    .describe("Calls that `figures` leaves out"),
});
export type StepSnapshot = z.infer<typeof stepSchema>;

export const trafficSchema = z
  .object({ peakConnections: z.number(), bytesSent: z.number(), bytesReceived: z.number() })
  .describe(
    "From the start of the measured interval. Bytes are counted inside TLS; on stdio a process is a connection",
  );

/** How the windows of a run fared against one threshold. */
const windowTallySchema = z.object({
  id: z.string(),
  judged: z.number(),
  missed: z.number(),
  excused: z.number().describe("Missed by no more than our own delays explain"),
  worst: z.object({ value: z.number(), startMs: z.number() }).optional(),
});
export type WindowTally = z.infer<typeof windowTallySchema>;

export const snapshotSchema = z.object({
  startedAt: z.string(),
  durationMs: z.number(),
  complete: z.boolean(),
  unfinished: z.number().describe("Calls still in flight when the run was interrupted"),
  steps: z.array(stepSchema),
  flows: z
    .array(stepSchema)
    .describe("Whole flows, without their pauses. Empty where the plan is one call"),
  instances: z.array(stepSchema).describe("The same calls by the backend that answered"),
  handshakes: z.object({
    ok: z.number(),
    failures: failuresSchema,
    durations: encodedSchema,
    failedDurations: encodedSchema,
  }),
  clients: z.number(),
  traffic: trafficSchema,
  lockedOutMs: z.number(),
  outages: z.array(stretchSchema),
  incidents: z.array(incidentSchema),
  sleptMs: z.number().describe("How much of the interval the generator was suspended for"),
  streams: streamsSchema.optional(),
  windowTallies: z.array(windowTallySchema).optional(),
  resources: z.array(resourceSchema).optional(),
  timeline: timelineSchema,
  notices: z.partialRecord(
    z.enum(NOTICE_KINDS),
    z.object({ count: z.number(), examples: z.array(z.string()) }),
  ),
  generator: z.object({
    lag: encodedSchema,
    loopDelay: encodedSchema,
    busyShare: z.number(),
    cpuMs: z.number(),
    peakInFlight: z.number(),
  }),
});

/** All that a run, or a part of one, measured. Plain data; every figure is derived from it. */
export type Snapshot = z.infer<typeof snapshotSchema>;

export const countFailures = (failures: Failures): number =>
  Object.values(failures).reduce((total, { count }) => total + count, 0);

export const countCalls = ({ ok, failures }: StepSnapshot): number => ok + countFailures(failures);
