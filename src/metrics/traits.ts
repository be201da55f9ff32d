// What we know of every call, counted by outcome, so that failures can be set against successes.
import { z } from "zod";
import { FAILURE_KINDS, type Failure } from "../core/failure.ts";
import { sum } from "../core/numbers.ts";
import { count, spanMs } from "../core/saved.ts";

export const TRAITS = [
  "moment",
  "client",
  "request-size",
  "reply-size",
  "duration",
  "quiet",
  "cancellation",
  "token-renewal",
  "shared-id",
  "streams",
  "abandoned-sessions",
] as const;
export type Trait = (typeof TRAITS)[number];

/** These are true of the whole run, of which a thread or a shard sees its own share. */
const LEVELS: string[] = ["streams", "abandoned-sessions"] satisfies Trait[];
/** The trait that is a step's argument is this, and the argument's name. */
export const ARGUMENT = "argument ";
/** Four bins to each doubling. Their edges are the values seen, so a limit is still found exactly. */
const FINE_BITS = 2;
const MAX_VALUE = 2 ** 31 - 1;
/** Of one step. A server can make up statuses without end. */
const MAX_OUTCOMES = 8;

const binSchema = z.tuple([spanMs, spanMs, count]).describe("The least and the most, and how many");
export type Bin = z.infer<typeof binSchema>;

const outcomeSchema = z.object({
  step: z.string().optional().describe("Absent for handshakes"),
  kind: z.enum(FAILURE_KINDS).optional().describe("Absent for successes"),
  status: z.number().optional(),
  bins: z.record(z.string(), z.array(binSchema)).describe("By trait"),
});
/** The calls of one step that ended in one way. */
export type Fate = z.infer<typeof outcomeSchema>;
export const outcomesSchema = z.array(outcomeSchema);

/** Whole numbers from 0 up, counted in a bounded number of bins. */
class Bins {
  readonly #bins: (Bin | undefined)[] = [];

  add(value: number, most = value, count = 1): void {
    const whole = Math.min(value, MAX_VALUE) | 0;
    const shift = Math.max(0, 31 - FINE_BITS - Math.clz32(whole));
    const index = (shift << FINE_BITS) + (whole >> shift);
    const bin = this.#bins[index];
    if (bin === undefined) this.#bins[index] = [value, most, count];
    else {
      if (value < bin[0]) bin[0] = value;
      if (most > bin[1]) bin[1] = most;
      bin[2] += count;
    }
  }

  list(): Bin[] {
    return this.#bins.flatMap((bin): Bin[] => (bin ? [[...bin]] : []));
  }
}

/** The bins of several steps as one list, in order. */
export function pooled(bins: Bin[]): Bin[] {
  const all = new Bins();
  for (const bin of bins) all.add(...bin);
  return all.list();
}

/** The bins of each trait. Those that a call lacks are not added to. */
export class TraitBins {
  readonly of = Object.fromEntries(TRAITS.map((trait) => [trait, new Bins()])) as Record<
    Trait,
    Bins
  >;
  readonly #arguments = new Map<string, Bins>();

  addArgument(name: string, value: unknown): void {
    if (typeof value !== "number" || !Number.isInteger(value) || value < 0 || value > MAX_VALUE)
      return;
    if (!this.#arguments.has(name)) this.#arguments.set(name, new Bins());
    this.#arguments.get(name)?.add(value);
  }

  snapshot(): Fate["bins"] {
    const all = [
      ...Object.entries(this.of),
      ...[...this.#arguments].map(([name, bins]) => [ARGUMENT + name, bins] as const),
    ].map(([trait, bins]) => [trait, bins.list()] as const);
    return Object.fromEntries(all.filter(([, bins]) => bins.length > 0));
  }
}

/** One step's calls, or the handshakes, by how they ended. */
export class Outcomes {
  readonly #step: string | undefined;
  readonly #ok = new TraitBins();
  readonly #failed: (Pick<Failure, "kind" | "status"> & { bins: TraitBins })[] = [];

  constructor(step?: string) {
    this.#step = step;
  }

  binsFor(failure: Failure | undefined): TraitBins | undefined {
    if (failure === undefined) return this.#ok;
    const { kind } = failure;
    // The status of a response that began well says nothing of why it failed.
    const status = (failure.status ?? 0) >= 300 ? failure.status : undefined;
    const known = this.#failed.find((one) => one.kind === kind && one.status === status);
    if (known || this.#failed.length === MAX_OUTCOMES) return known?.bins;
    const bins = new TraitBins();
    this.#failed.push({ kind, status, bins });
    return bins;
  }

  snapshot(): Fate[] {
    return [{ bins: this.#ok }, ...this.#failed].map(({ bins, ...how }) => ({
      step: this.#step,
      ...how,
      bins: bins.snapshot(),
    }));
  }
}

/**
 * Joins parts, each with how long after the first it began. Parts that ran together met a limit
 * together, so each one's level stands for the whole as its peak does for all the peaks.
 */
export function mergeOutcomes(parts: [Fate[], number][], isTogether: boolean): Fate[] {
  const peakOf = (outcomes: Fate[], trait: string) =>
    Math.max(0, ...outcomes.map(({ bins }) => bins[trait]?.at(-1)?.[1] ?? 0));
  const peaks = new Map(
    LEVELS.map((trait) => [trait, sum(parts.map(([outcomes]) => peakOf(outcomes, trait)))]),
  );
  const merged = new Map<string, Omit<Fate, "bins"> & { bins: Map<string, Bins> }>();
  for (const [outcomes, offsetMs] of parts) {
    for (const { bins, ...how } of outcomes) {
      const key = JSON.stringify([how.step, how.kind, how.status]);
      const into = merged.get(key) ?? { ...how, bins: new Map<string, Bins>() };
      merged.set(key, into);
      for (const [trait, list] of Object.entries(bins)) {
        const peak = isTogether ? peaks.get(trait) : undefined;
        const scale = peak ? peak / (peakOf(outcomes, trait) || peak) : 1;
        const moved = (value: number) =>
          Math.round(value * scale + (trait === "moment" ? offsetMs : 0));
        const all = into.bins.get(trait) ?? new Bins();
        into.bins.set(trait, all);
        for (const [least, most, count] of list) all.add(moved(least), moved(most), count);
      }
    }
  }
  return [...merged.values()].map(({ bins, ...how }) => ({
    ...how,
    bins: Object.fromEntries([...bins].map(([trait, all]) => [trait, all.list()])),
  }));
}
