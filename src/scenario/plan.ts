import { z } from "zod";
import { profileSchema } from "../clients/profile.ts";
import type { JsonObject } from "../core/json.ts";
import { sum } from "../core/numbers.ts";
import { count, dateTime, spanMs } from "../core/saved.ts";
import type { Answers } from "../mcp/answers.ts";
import type { Target } from "../mcp/target.ts";

/** As many as `--shard` has digits for. */
const MAX_SHARDS = 99_999;

const rangeSchema = z.tuple([z.number(), z.number()]);
/** The least and the most of a random time. */
export type Range = z.infer<typeof rangeSchema>;

export const loadSchema = z.object({
  clients: count,
  rate: z.number().optional().describe("Flows started per second; absent in a closed loop"),
  arrivals: z.enum(["even", "poisson"]),
  stages: z
    .array(z.object({ durationMs: spanMs, to: z.number() }))
    .describe("Each ramps the rate or, in a closed loop, the number of clients at work"),
  startingClients: z.number().optional().describe("Where the stages of a closed loop start"),
  durationMs: spanMs.optional(),
  count: count.optional(),
  warmupMs: z.number(),
  timeoutMs: z.number(),
  maxInFlight: z.number().optional(),
  maxMessageBytes: z.number(),
  progress: z.boolean(),
  seed: z.number(),
  sessionFlows: z
    .number()
    .optional()
    .describe("A client leaves after this many flows, and a new one comes"),
  abandonShare: z
    .number()
    .optional()
    .describe("Of the clients that leave, those that do not end their session"),
  streams: z.number().optional().describe("Quiet clients that only hold their stream open"),
  as: z
    .array(z.string())
    .optional()
    .describe("The named clients that the clients take turns to be"),
  profiles: z.array(profileSchema).optional().describe("The scenario's own or adjusted clients"),
  traceShare: z.number().optional().describe("Of the calls, those that start a trace"),
  stopEarly: z.boolean().optional(),
  workers: z.number().optional(),
  shard: z
    .object({ index: count.describe("From 0"), count: count.max(MAX_SHARDS) })
    .refine((shard) => shard.index < shard.count)
    .optional(),
  startAt: dateTime.optional(),
  newConnections: z.boolean().optional(),
  cancel: z.object({ share: z.number(), afterMs: rangeSchema }).optional(),
});
export type Load = z.infer<typeof loadSchema>;

/** Where to read the server's use of resources. */
export interface Watch {
  serverMetrics: { url: string; headers: Record<string, string> }[];
  gauges: string[];
  pids: number[];
  coolDownMs: number | undefined;
}

export interface Expectations {
  /** Each must occur in some text of the result. */
  contains?: unknown[] | undefined;
  /** By path into the result. */
  equals?: JsonObject | undefined;
  matches?: string | undefined;
  /** Any error, one with this code, or one whose message holds this text. */
  error?: true | number | string | undefined;
  outputSchema?: boolean | undefined;
}

/** Its `params` and expectations still hold their templates. */
export interface CallStep {
  name: string;
  method: string;
  params: JsonObject;
  /** Asks for the next page, as another call, until there is none. */
  paged?: boolean | undefined;
  /** False where the arguments need not fit the tool's schema. */
  checkArgs?: boolean | undefined;
  /** Whether to ask for a task, where the step says. */
  task?: boolean | undefined;
  /** Variable names, and the paths in the result that fill them. */
  capture?: Record<string, string> | undefined;
  expect?: Expectations | undefined;
}

export type Step = CallStep | { thinkMs: Range } | { parallel: CallStep[] };

export interface Flow {
  name: string;
  weight: number;
  target?: Target | undefined;
  steps: Step[];
}

/** The columns that a scenario uses from one data file. */
export interface DataTable {
  /** For messages: a path that came from a variable keeps its placeholder. */
  file: string;
  /** A target reads it, or a credential's name is on an argument that it fills or on any of its columns. */
  hasCredentials: boolean;
  order: "sequential" | "random" | "per-client";
  /** The line that each row starts on or, in a JSON array, its number. */
  lines: number[];
  columns: Record<string, unknown[]>;
  /** What a CSV file shows of how its numbers are written. */
  csv?: { delimiter: string; decimal: "." | "," | undefined } | undefined;
}

/** All that a run is to do, checked and with defaults filled in. Plain data, so it can cross to a thread. */
export interface Plan {
  target: Target;
  load: Load;
  flows: Flow[];
  data: Record<string, DataTable>;
  answers: Answers;
  /** The environment variables that the calls and the answers read. */
  variables: string[];
  /** Present in a soak. */
  /** Always there in a soak, which reads stdio servers unasked. */
  watch?: Watch | undefined;
  isSoak?: boolean;
  /** In their normal spelling, the defaults included. */
  thresholds: string[];
  /** Those of them that the user did not write. */
  defaults: string[];
}

export const callsOf = ({ steps }: Pick<Flow, "steps">): CallStep[] =>
  steps.flatMap((step) => ("parallel" in step ? step.parallel : "method" in step ? [step] : []));

/** The targets that some flow calls, each once. */
export const targetsOf = ({ target, flows }: Plan): Target[] => [
  ...new Set(flows.map((flow) => flow.target ?? target)),
];

/** How long some steps pause for: at the least with `share` 0, and at the most with 1. */
export const pausesMs = (steps: Step[], share: number): number =>
  sum(steps.map((step) => ("thinkMs" in step ? pointIn(step.thinkMs, share) : 0)));

export const pointIn = ([least, most]: Range, share: number): number =>
  least + (most - least) * share;

/** The longest that a flow can pause for before its last call. */
export const fillingMs = ({ flows }: Plan): number =>
  Math.max(
    ...flows.map(({ steps }) =>
      pausesMs(
        steps.slice(
          0,
          steps.findLastIndex((step) => !("thinkMs" in step)),
        ),
        1,
      ),
    ),
  );

/** The mean of something over the flows that a run starts. */
export const perFlow = ({ flows }: Plan, amountOf: (flow: Flow) => number): number =>
  sum(flows.map((flow) => flow.weight * amountOf(flow))) / sum(flows.map(({ weight }) => weight));

/** How long the load lasts, as far as the plan says. */
export const lengthMs = ({ warmupMs, durationMs, count = 0, rate }: Load): number =>
  warmupMs + (durationMs ?? (rate ? (1000 * count) / rate : 0));
