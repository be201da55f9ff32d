import { randomInt } from "node:crypto";
import { availableParallelism } from "node:os";
import { z } from "zod";
import { sum } from "../core/numbers.ts";
import type { Load } from "./plan.ts";
import {
  boolean,
  DAY_MS,
  duration,
  keys,
  Mistake,
  number,
  oneOf,
  parsed,
  readDurationMs,
  readNumber,
  share,
  size,
  span,
  wholeNumber,
} from "./values.ts";

/** These three only catch a slip of the keyboard: each is past what one machine is asked to do. */
const MAX_RUN_MS = 365 * DAY_MS;
export const MAX_CLIENTS = 100_000;
export const MAX_RATE = 1_000_000;
/** With no settings, a run is light and short enough to try on any server. */
const [DEFAULT_CLIENTS, DEFAULT_DURATION_MS] = [10, 10_000];
/** More threads than any machine has cores. */
export const MAX_WORKERS = 256;
/** A message becomes one string, and Node allows those 512 MB. */
const MAX_MESSAGE_BYTES = 500 * 2 ** 20;
/** A seed is mixed as a 32-bit integer. */
const SEEDS = 2 ** 31;

const stage = parsed(z.string("must be DURATION:LEVEL, such as 30s:200"), (given) => {
  const [time = "", level, ...extra] = given.split(":");
  if (level === undefined || extra.length > 0)
    return new Mistake(`"${given}" must be DURATION:LEVEL, such as 30s:200`);
  const durationMs = readDurationMs(time, 0, MAX_RUN_MS);
  const to = readNumber(level, 0, MAX_RATE, false);
  if (durationMs instanceof Mistake) return durationMs;
  return to instanceof Mistake ? to : { durationMs, to };
});

const workers = parsed(z.union([z.number(), z.string()]), (given) =>
  given === "auto" ? availableParallelism() : readNumber(given, 1, MAX_WORKERS, true),
);

const shard = parsed(z.string("must be a part and a total, such as 1/4"), (given) => {
  const [number = 0, count = 0] =
    /^(\d{1,5})\/(\d{1,5})$/.exec(given.trim())?.slice(1).map(Number) ?? [];
  return number >= 1 && number <= count
    ? { index: number - 1, count }
    : new Mistake(`"${given}" must be a part from 1 and a total, such as 1/4`);
});

/** With seconds, or without. */
const ZONED = z.iso.datetime({ offset: true }).or(z.iso.datetime({ offset: true, precision: -1 }));

export const instant = parsed(z.string("must be a time"), (given) => {
  const time = given
    .trim()
    .replace(" ", "T")
    .replace(/([+-]\d\d)(\d\d)$/, "$1:$2");
  if (!ZONED.safeParse(time).success)
    return new Mistake(`"${given}" must be a time with its zone, such as 2030-01-31T12:00:00Z`);
  return Date.parse(time) - Date.now() < 7 * DAY_MS
    ? new Date(time).toISOString()
    : new Mistake(`"${given}" is over a week away`);
});

export const limitFields = {
  timeout: duration(1, DAY_MS).prefault("60s").describe("How long one call may take"),
  maxMessage: size(MAX_MESSAGE_BYTES).prefault("32MB").describe("The largest message accepted"),
};

const fields = keys({
  clients: wholeNumber(1, MAX_CLIENTS)
    .optional()
    .describe("Independent clients, each with its own session"),
  rate: number(0, MAX_RATE)
    .optional()
    .describe("Flows started per second, however slow the target is"),
  duration: duration(1, MAX_RUN_MS).optional(),
  count: wholeNumber(1, 1e12).optional().describe("How many flows to run"),
  stages: z
    .array(stage)
    .default([])
    .describe("DURATION:LEVEL ramps of the rate or, without one, of the clients"),
  arrivals: oneOf(["even", "poisson"]).default("even"),
  warmup: duration(0, DAY_MS).default(0).describe("Load that comes first and is not counted"),
  maxInFlight: wholeNumber(1, 1_000_000).optional(),
  progress: boolean.default(true).describe("Whether calls carry a progress token"),
  seed: wholeNumber(0, 2 ** 32 - 1).optional(),
  as: parsed(
    z.union([z.string(), z.array(z.string())], "must be a client's name, or a list of them"),
    (given) => [given].flat(),
  )
    .optional()
    .describe("Behave as these named clients, with their limits"),
  sessionFlows: wholeNumber(1, 1e12)
    .optional()
    .describe("A client leaves after this many flows, and a new one comes"),
  abandon: share
    .optional()
    .describe("The share of clients that leave without ending their session"),
  newConnections: boolean.optional().describe("Opens a connection for each request"),
  cancel: share.optional().describe("The share of calls to cancel"),
  cancelAfter: span.prefault("10ms").describe("How long such a call runs first"),
  streams: wholeNumber(0, MAX_CLIENTS)
    .optional()
    .describe("Quiet clients that only hold their stream open"),
  traceparent: z
    .preprocess((given) => (typeof given === "boolean" ? `${100 * Number(given)}%` : given), share)
    .optional()
    .describe("The share of calls that start a W3C trace, or true for all"),
  stopEarly: boolean.optional().describe("Ends the run when a window misses a threshold"),
  workers: workers.optional().describe("Threads, or auto"),
  shard: shard.optional().describe("One part of a run on several machines, such as 1/4"),
  startAt: instant.optional().describe("When the load begins"),
  ...limitFields,
});

export const loadInputSchema = parsed(fields, (given): Load | Mistake => {
  const { duration, abandon, cancel, cancelAfter, warmup, timeout, maxMessage, ...rest } = given;
  const { traceparent, ...same } = rest;
  const { rate, stages, count, arrivals, maxInFlight } = given;
  const isStaged = stages.length > 0;
  const rampsClients = isStaged && rate === undefined;
  const startingClients = rampsClients ? (given.clients ?? 1) : undefined;
  const levels = stages.map(({ to }) => to);
  const clients = startingClients
    ? Math.max(startingClients, ...levels)
    : (given.clients ?? DEFAULT_CLIENTS);
  const durationMs = isStaged
    ? sum(stages.map((one) => one.durationMs))
    : (duration ?? (count === undefined ? DEFAULT_DURATION_MS : undefined));

  const conflicts = [
    isStaged &&
      duration !== undefined &&
      "the stages set the length of the run, so give no duration",
    durationMs === 0 && "the stages last no time at all",
    rate === 0 &&
      !levels.some(Boolean) &&
      "a rate of 0 sends nothing; it is only a start for stages",
    rate === undefined && arrivals === "poisson" && "Poisson arrivals need a rate",
    rampsClients &&
      (clients > MAX_CLIENTS || !levels.every(Number.isInteger)) &&
      `without a rate, a stage's level is a whole number of clients, up to ${MAX_CLIENTS}`,
    rate === undefined &&
      (maxInFlight ?? clients) < clients &&
      "there are more clients than calls allowed in flight",
    clients < (given.as?.length ?? 0) && "there are fewer clients than names to behave as",
    clients < (given.shard?.count ?? 1) && "there are fewer clients than shards",
  ].filter(Boolean);
  if (conflicts.length > 0) return new Mistake(conflicts.join("; "));

  return {
    ...same,
    clients,
    startingClients,
    durationMs,
    abandonShare: abandon,
    traceShare: traceparent || undefined,
    cancel: cancel ? { share: cancel, afterMs: cancelAfter } : undefined,
    as: given.as?.length ? given.as : undefined,
    streams: given.streams || undefined,
    warmupMs: warmup,
    timeoutMs: timeout,
    maxMessageBytes: maxMessage,
    // Shards must agree on the seed without speaking to each other.
    seed:
      given.seed ??
      (given.shard ? (Date.parse(given.startAt ?? "") || 0) % SEEDS : randomInt(SEEDS)),
  };
});
