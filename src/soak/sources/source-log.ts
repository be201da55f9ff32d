import { formatMs } from "../../core/units.ts";
import { type Gauge, type Resource, Series } from "../../metrics/series.ts";
import type { Secrets } from "../../secrets/secrets.ts";
import { BUSIEST_THREAD, CPU, LOOP_LAG, type Reading, type Source } from "./readings.ts";

/** These keep memory flat under a server that restarts for ever. */
const MAX_PROCESSES = 16;
const MAX_RESTARTS = 1000;
/** A healthy server lists its metrics in far less. */
const OVERDUE_MS = 1000;

/** All that has been read from one source, in bounded memory. */
export class SourceLog {
  readonly #source: Source;
  readonly #secrets: Secrets;
  /** The process that was read longest ago comes first. */
  readonly #processes = new Map<string | undefined, Map<string, Series>>();
  readonly #seen = new Set<string>();
  readonly #restartsMs: number[] = [];
  #limits: Reading["limits"];
  #askedMs: number | undefined;
  #isSilent = false;
  #isMixed: boolean | undefined;
  #problem: string | undefined;

  constructor(source: Source, secrets: Secrets) {
    this.#source = source;
    this.#secrets = secrets;
  }

  /** What is wrong with the latest reading. */
  get problem(): string | undefined {
    const waitedMs = performance.now() - (this.#askedMs ?? Infinity);
    const overdue = waitedMs > OVERDUE_MS ? `no whole answer in ${formatMs(waitedMs)}` : undefined;
    return this.#problem ?? overdue;
  }

  /** A reading that ends after `signal` is dropped: it may have seen stdio servers leave with their clients. */
  async read(startMs: number, signal: AbortSignal): Promise<void> {
    const askedMs = performance.now();
    this.#askedMs = askedMs;
    try {
      const reading = await this.#source.read(signal);
      if (!signal.aborted) this.#add(reading, performance.now() - startMs);
    } catch (error) {
      // Whoever reports a problem names its source already.
      const why = (error as Error).message.replace(`${this.#source.label}: `, "");
      if (!signal.aborted) {
        this.#problem = this.#secrets.excerpt(why);
        this.#isSilent = true;
      }
    }
    if (this.#askedMs === askedMs) this.#askedMs = undefined;
  }

  snapshot(): Resource {
    const processes = [...this.#processes.values()];
    const names = new Set([
      ...processes.flatMap((gauges) => [...gauges.keys()]),
      ...this.#source.required,
    ]);
    const isTraced = this.#seen.size > 0 && !this.#processes.has(undefined);
    return {
      source: this.#source.label,
      problem: this.problem,
      isMixed: this.#isMixed,
      isGone: (this.#isSilent || this.#askedMs !== undefined) && this.#processes.size > 0,
      restartsMs: isTraced || this.#restartsMs.length > 0 ? [...this.#restartsMs] : undefined,
      gauges: [...names].map((name) => ({
        name,
        unit: unitOf(name),
        limit: this.#limits?.get(name),
        isUsers: this.#source.required.includes(name) || undefined,
        processes: processes.flatMap((gauges) => {
          const series = gauges.get(name);
          return series ? [structuredClone(series.points)] : [];
        }),
      })),
    };
  }

  #add({ process, isNew, isMixed, values, limits }: Reading, atMs: number): void {
    if (values.size > 0) this.#limits = limits;
    this.#isSilent = false;
    if (isMixed) this.#isMixed = true;
    if (process !== undefined && !this.#seen.has(process) && this.#seen.size < MAX_RESTARTS) {
      if (isNew && this.#seen.size > 0) this.#restartsMs.push(Math.round(atMs));
      this.#seen.add(process);
    }
    const gauges = this.#processes.get(process) ?? new Map<string, Series>();
    this.#processes.delete(process);
    this.#processes.set(process, gauges);
    if (this.#processes.size > MAX_PROCESSES)
      this.#processes.delete(this.#processes.keys().next().value);
    for (const [name, value] of values) {
      const series = gauges.get(name) ?? new Series(PACE_UNITS.has(name) ? later : undefined);
      gauges.set(name, series);
      series.add(atMs, value);
    }

    const missing = this.#source.required.filter((name) => !values.has(name));
    const lack = missing.length > 0 ? `it has no number for ${missing.join(", ")}` : undefined;
    this.#problem = values.size === 0 ? "it is not running" : lack;
  }
}

/** These say how hard a server works, so their lowest would understate it. */
const PACE_UNITS = new Map<string, Gauge["unit"]>([
  [CPU, "cores"],
  [BUSIEST_THREAD, "cores"],
  [LOOP_LAG, "ms"],
]);
const later = (_earlier: number, value: number) => value;

const unitOf = (name: string): Gauge["unit"] =>
  PACE_UNITS.get(name) ??
  (/bytes|memory/.test(name) && !/(kilo|mega|giga)bytes|_[kmg]i?b$/.test(name) ? "bytes" : "count");
