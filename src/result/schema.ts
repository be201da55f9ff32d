import { z } from "zod";
import { findingSchema, verdictSchema } from "../core/finding.ts";
import { summarySchema } from "../metrics/histogram.ts";
import { byFigure, failuresSchema, snapshotSchema, trafficSchema } from "../metrics/snapshot.ts";
import { loadSchema } from "../scenario/plan.ts";
import { HTTP_TRANSPORT_NAMES } from "../transport/all.ts";

export const SCHEMA_VERSION = 1;

const figure = summarySchema.nullable();

export const headSchema = z.object({
  schemaVersion: z.literal(SCHEMA_VERSION),
  verdict: verdictSchema,
  complete: z.boolean(),
  findings: z.array(findingSchema),
  notes: z
    .array(z.string())
    .describe("Advice on reading the result, which never changes the verdict"),
  toolVersion: z.string(),
  startedAt: z.string(),
  durationMs: z.number(),
});

export const targetSchema = z.object({
  address: z.string().describe("The URL or command, with its secrets masked"),
  transport: z.enum([...HTTP_TRANSPORT_NAMES, "stdio", "custom"]),
  protocolVersion: z.string(),
  otherProtocolVersion: z.string().optional().describe("Another era that the endpoint serves"),
  server: z.string().optional(),
});
export type TargetInfo = z.infer<typeof targetSchema>;

const callFiguresSchema = z.object({
  calls: z.object({
    total: z.number(),
    ok: z.number(),
    failed: z.number(),
    perSecond: z.number(),
    cancelled: z.number().describe("By us, on purpose. They are not part of the total"),
  }),
  failures: failuresSchema,
  ...byFigure(() => figure),
});
export type CallFigures = z.infer<typeof callFiguresSchema>;

const namedFiguresSchema = z.array(z.object({ name: z.string(), ...callFiguresSchema.shape }));

const coarseFigure = z.object({ p50: z.number(), p99: z.number(), max: z.number() }).nullable();

const savedPlanSchema = z.object({
  target: z.record(z.string(), z.unknown()),
  load: loadSchema,
  flows: z.array(z.unknown()),
  data: z.record(
    z.string(),
    z.object({
      file: z.string(),
      rows: z.number(),
      order: z.string(),
      digest: z
        .string()
        .optional()
        .describe("Of the columns used; absent where rows hold credentials"),
    }),
  ),
  isSoak: z.boolean().optional(),
  thresholds: z.array(z.string()),
});
export type SavedPlan = z.infer<typeof savedPlanSchema>;

export const runResultSchema = z.object({
  kind: z.literal("run"),
  ...headSchema.shape,
  target: targetSchema,
  ...callFiguresSchema.shape,
  handshakeMs: figure,
  handshakes: z.object({
    total: z.number(),
    ok: z.number(),
    failed: z.number(),
    failures: failuresSchema,
  }),
  generator: z.object({
    saturated: z.boolean(),
    lagMs: figure,
    busyShare: z.number(),
    cpuMs: z.number(),
    peakInFlight: z.number(),
  }),
  traffic: trafficSchema,
  outages: z.array(
    z.object({
      at: z.string(),
      startMs: z.number(),
      durationMs: z.number(),
      isTotal: z.boolean().describe("No call succeeded for most of it"),
      callsLost: z.number(),
      handshakesLost: z.number(),
      sessionsLost: z.number(),
      recoveredAfterMs: z
        .number()
        .nullable()
        .describe("From its start until the first success after its last failure"),
    }),
  ),
  steps: namedFiguresSchema,
  flows: namedFiguresSchema.describe("Here `calls` counts whole flows"),
  instances: namedFiguresSchema.describe("By backend, with --instance-header"),
  windows: z.array(
    z.object({
      startMs: z.number(),
      widthMs: z.number(),
      ok: z.number(),
      failed: z.number(),
      latencyMs: coarseFigure,
      firstEventMs: coarseFigure,
    }),
  ),
  plan: savedPlanSchema,
  snapshot: snapshotSchema,
});
export type RunResult = z.infer<typeof runResultSchema>;

export const arrivalsSchema = z.object({
  label: z.string(),
  headersMs: z.number().optional(),
  eventsMs: z.array(z.number()),
  endMs: z.number(),
});
/** When one probe's events arrived, after it was sent. A finding lists these as `evidence.arrivals`. */
export type Arrivals = z.infer<typeof arrivalsSchema>;

export const checkResultSchema = z.object({
  kind: z.literal("check"),
  ...headSchema.shape,
  target: targetSchema
    .partial()
    .required({ address: true })
    .describe("Only the address, if it was not reached"),
  holdMs: z.number(),
});
export type CheckResult = z.infer<typeof checkResultSchema>;
