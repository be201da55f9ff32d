import { z } from "zod";
import { findingSchema, verdictSchema } from "../core/finding.ts";
import { sum } from "../core/numbers.ts";
import { amount, count, dateTime, offsetMs, spanMs } from "../core/saved.ts";
import { slowestSchema } from "../metrics/call-details.ts";
import { countFailures, failuresSchema } from "../metrics/failures.ts";
import { summarySchema } from "../metrics/histogram.ts";
import { countIn } from "../metrics/saved-histogram.ts";
import { byFigure, snapshotSchema, trafficSchema } from "../metrics/snapshot.ts";
import { parseThreshold } from "../metrics/threshold.ts";
import { loadSchema } from "../scenario/plan.ts";
import { HTTP_TRANSPORT_NAMES } from "../transport/all.ts";
import { compatibilitySchema } from "./compatibility.ts";

export const SCHEMA_VERSION = 1;

/** Far more than a timeline keeps. */
const MAX_WINDOWS = 100_000;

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
  command: z.string().optional().describe("The command line that repeats it, with secrets masked"),
  startedAt: dateTime,
  durationMs: spanMs,
});

/** A check of a saved result: the field at `path` must agree with those that it is derived from. */
export const agreeing = <T>(path: string, agrees: (value: T) => boolean) =>
  z.refine<T>(agrees, { path: path.split("."), when: ({ issues }) => issues.length === 0 });

export const earnedVerdict = agreeing<z.infer<typeof headSchema>>(
  "verdict",
  ({ verdict, complete, findings }) =>
    verdict !== "pass" || (complete && findings.every(({ status }) => status !== "fail")),
);

export const targetSchema = z.object({
  address: z.string().describe("The URL or command, with its secrets masked"),
  transport: z.enum([...HTTP_TRANSPORT_NAMES, "stdio", "custom"]),
  protocolVersion: z.string(),
  otherProtocolVersion: z.string().optional().describe("Another era that the endpoint serves"),
  server: z.string().optional(),
  isStateless: z.boolean().optional().describe("The server keeps no sessions"),
  toolList: z
    .object({ tools: count, bytes: count, estimatedTokens: count })
    .optional()
    .describe("As JSON. Absent where no tool is called"),
});
export type TargetInfo = z.infer<typeof targetSchema>;

const callFiguresSchema = z.object({
  calls: z.object({
    total: count,
    ok: count,
    failed: count,
    perSecond: amount,
    cancelled: count.describe("By us, on purpose. They are not part of the total"),
  }),
  failures: failuresSchema,
  ...byFigure(() => figure),
  resultBytes: figure.optional().describe("Of each response; for a flow, of all of its calls"),
  tasks: z
    .object({ acceptedMs: figure, pollMs: figure })
    .optional()
    .describe(
      "Of the calls that ran as tasks. The counts are those of the tasks and of their polls",
    ),
});
export type CallFigures = z.infer<typeof callFiguresSchema>;

const addsUp = agreeing<CallFigures>(
  "calls",
  ({ calls, failures }) =>
    calls.total === calls.ok + calls.failed && calls.failed === countFailures(failures),
);

const namedFigures = z.object({ name: z.string(), ...callFiguresSchema.shape });

const coarseFigure = z.object({ p50: amount, p99: amount, max: amount }).nullable();
const coarseWindow = z.object({
  ...{ startMs: spanMs, widthMs: spanMs, ok: count, failed: count },
  latencyMs: coarseFigure,
});

const savedPlanSchema = z.object({
  target: z.record(z.string(), z.unknown()),
  load: loadSchema,
  flows: z.array(z.unknown()),
  data: z.record(
    z.string(),
    z.object({
      file: z.string(),
      rows: count,
      order: z.string(),
      digest: z
        .string()
        .optional()
        .describe("Of the columns used; absent where rows hold credentials"),
    }),
  ),
  isSoak: z.boolean().optional(),
  thresholds: z.array(z.string().refine((text) => typeof parseThreshold(text) !== "string")),
  defaults: z.array(z.string()).optional().describe("The thresholds that the user did not write"),
});
export type SavedPlan = z.infer<typeof savedPlanSchema>;

const runSchema = z.object({
  kind: z.literal("run"),
  ...headSchema.shape,
  target: targetSchema,
  ...callFiguresSchema.shape,
  slowest: slowestSchema.optional().describe("Those of every step, slowest first"),
  handshakeMs: figure,
  handshakes: z.object({
    total: count,
    ok: count,
    failed: count,
    failures: failuresSchema,
  }),
  generator: z.object({
    saturated: z.boolean(),
    lagMs: figure,
    busyShare: z.number(),
    cpuMs: z.number(),
    peakInFlight: count,
  }),
  traffic: trafficSchema,
  outages: z.array(
    z.object({
      at: dateTime,
      startMs: offsetMs,
      durationMs: spanMs,
      isTotal: z.boolean().describe("No call succeeded for most of it"),
      callsLost: count,
      handshakesLost: count,
      sessionsLost: count,
      recoveredAfterMs: z
        .number()
        .nullable()
        .describe("From its start until all that it touched had been served again"),
    }),
  ),
  steps: z.array(
    namedFigures
      .extend({
        windows: z.array(coarseWindow).default([]).describe("By when the calls were due"),
        slowest: slowestSchema.optional(),
      })
      .check(addsUp),
  ),
  flows: z.array(namedFigures).describe("Here `calls` counts whole flows"),
  instances: z.array(namedFigures).describe("By backend, with --instance-header"),
  byClient: z
    .array(
      namedFigures.extend({
        setUpMs: figure.describe("The part of the latency before the call went out"),
      }),
    )
    .optional()
    .describe("With --as"),
  compatibility: compatibilitySchema.optional(),
  windows: z.array(coarseWindow.extend({ firstEventMs: coarseFigure })),
  plan: savedPlanSchema,
  snapshot: snapshotSchema,
});
export type RunResult = z.infer<typeof runSchema>;

export const runResultSchema = runSchema.check(
  earnedVerdict,
  addsUp,
  agreeing<RunResult>(
    "durationMs",
    ({ durationMs, snapshot }) =>
      Math.max(durationMs, snapshot.durationMs) / snapshot.timeline.widthMs < MAX_WINDOWS,
  ),
  agreeing<RunResult>(
    "calls.ok",
    ({ calls, snapshot: { steps } }) =>
      calls.ok === sum(steps.map(({ ok }) => ok)) &&
      calls.failed === sum(steps.map(({ failures }) => countFailures(failures))),
  ),
  agreeing<RunResult>("latencyMs.count", ({ latencyMs, snapshot: { steps } }) => {
    const latencies = steps.flatMap(({ figures }) => figures.latencyMs ?? []);
    return (latencyMs?.count ?? 0) === sum(latencies.map(({ hdrUs }) => countIn(hdrUs)));
  }),
);

export const arrivalsSchema = z.object({
  label: z.string(),
  headersMs: z.number().optional(),
  eventsMs: z.array(z.number()),
  endMs: z.number(),
});
/** When one probe's events arrived, after it was sent. A finding lists these as `evidence.arrivals`. */
export type Arrivals = z.infer<typeof arrivalsSchema>;

export const checkResultSchema = z
  .object({
    kind: z.literal("check"),
    ...headSchema.shape,
    target: targetSchema
      .partial()
      .required({ address: true })
      .describe("Only the address, if it was not reached"),
    holdMs: spanMs,
  })
  .check(earnedVerdict);
export type CheckResult = z.infer<typeof checkResultSchema>;
