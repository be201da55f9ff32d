import { Secrets } from "../core/secrets.ts";
import { StartError } from "../core/start-error.ts";
import { pause } from "../core/waiting.ts";
import { secretsOf } from "../mcp/target.ts";
import { type Resource, Series } from "../metrics/series.ts";
import type { Plan, Watch } from "../scenario/plan.ts";
import { pidSource, stdioSource } from "./process-source.ts";
import { prometheusSource } from "./prometheus-source.ts";
import type { Source } from "./readings.ts";

const READINGS = 240;
const MAX_PROCESSES = 16;
const MAX_RESTARTS = 1000;
/** A source that comes and goes must not fill the terminal. */
const WARNINGS_APART_MS = 60_000;

/** All that has been read from one source. */
class Log {
  readonly #source: Source;
  readonly #processes = new Map<string | undefined, Map<string, Series>>();
  readonly #seen = new Set<string | undefined>();
  readonly #restartsMs: number[] = [];
  problem: string | undefined;
  /** Gauges that were asked for, and that the last reading lacked. */
  missing: string[] = [];

  constructor(source: Source) {
    this.#source = source;
  }

  async read(startMs: number): Promise<void> {
    try {
      const { process, isNew, values } = await this.#source.read();
      const atMs = performance.now() - startMs;
      if (
        this.#seen.size > 0 &&
        !this.#seen.has(process) &&
        isNew &&
        this.#restartsMs.length < MAX_RESTARTS
      )
        this.#restartsMs.push(Math.round(atMs));
      if (this.#seen.size < 2 * MAX_RESTARTS) this.#seen.add(process);
      const gauges = this.#processes.get(process) ?? new Map<string, Series>();
      this.#processes.delete(process);
      this.#processes.set(process, gauges);
      if (this.#processes.size > MAX_PROCESSES)
        this.#processes.delete(this.#processes.keys().next().value);
      for (const [name, value] of values) {
        gauges.set(name, gauges.get(name) ?? new Series());
        gauges.get(name)?.add(atMs, value);
      }
      this.problem = undefined;
      this.missing = this.#source.required.filter((name) => !values.has(name));
    } catch (error) {
      this.problem = (error as Error).message;
    }
  }

  snapshot(secrets: Secrets): Resource {
    const processes = [...this.#processes.values()];
    const names = new Set([
      ...processes.flatMap((gauges) => [...gauges.keys()]),
      ...this.#source.required,
    ]);
    return {
      source: this.#source.label,
      problem: this.problem && secrets.excerpt(this.problem),
      restartsMs:
        this.#seen.size === 0 || this.#seen.has(undefined) ? undefined : [...this.#restartsMs],
      gauges: [...names].map((name) => ({
        name,
        unit:
          /bytes|memory/.test(name) && !/(kilo|mega|giga)bytes|_[kmg]i?b$/.test(name)
            ? "bytes"
            : "count",
        processes: processes.flatMap((gauges) =>
          gauges.has(name) ? [structuredClone(gauges.get(name)?.points ?? [])] : [],
        ),
      })),
    };
  }
}

/** Reads the server's use of resources through a soak and its cool-down. */
export class ResourceWatch {
  /** stdio servers end with their clients, so they have no cool-down. */
  readonly #lasting: Log[];
  readonly #children: Log[];
  readonly #secrets = new Secrets();
  readonly #intervalMs: number;
  readonly #coolDownMs: number | undefined;
  readonly #ended = { load: new AbortController(), all: new AbortController() };

  constructor({ target, load }: Plan, { serverMetrics, gauges, pids, coolDownMs }: Watch) {
    const via = "url" in target ? target : undefined;
    for (const source of serverMetrics)
      secretsOf(
        { cookies: false, insecure: false, resolve: [], ...source },
        undefined,
        this.#secrets,
      );
    if (gauges.length > 0 && serverMetrics.length === 0)
      throw new StartError("--gauge names a metric of --server-metrics, so give that too.");
    const sources = [
      ...serverMetrics.map((source) => prometheusSource(source, gauges, via)),
      ...pids.map(pidSource),
    ];
    this.#lasting = sources.map((source) => new Log(source));
    this.#children =
      "command" in target ? [new Log(stdioSource(load.sessionFlows === undefined))] : [];
    this.#intervalMs = Math.min(10_000, Math.max(500, (load.durationMs ?? 0) / READINGS));
    this.#coolDownMs = coolDownMs;
  }

  /** `onProblem` hears at once of a source that cannot be read, while there is still time to mend it. */
  start(startMs: number, onProblem: (resource: Resource) => void): void {
    const follow = async (log: Log, { signal }: AbortController) => {
      let told: string | undefined;
      let quietUntilMs = 0;
      do {
        await log.read(startMs);
        const lack = log.missing.length > 0 ? `it has no ${log.missing.join(", ")}` : undefined;
        const problem = log.problem ?? lack;
        if (problem === undefined) told = undefined;
        else if (problem !== told && performance.now() >= quietUntilMs && !signal.aborted) {
          told = problem;
          quietUntilMs = performance.now() + WARNINGS_APART_MS;
          onProblem({ ...log.snapshot(this.#secrets), problem: this.#secrets.excerpt(problem) });
        }
        // stdio servers come and go with their clients, so only the first reading warns.
        if (this.#children.includes(log)) quietUntilMs = Infinity;
      } while (await pause(this.#intervalMs, signal));
    };
    for (const log of this.#lasting) void follow(log, this.#ended.all);
    for (const log of this.#children) void follow(log, this.#ended.load);
  }

  endOfLoad(): void {
    this.#ended.load.abort();
  }

  coolDownMs(loadMs: number): number {
    return this.#lasting.length === 0
      ? 0
      : (this.#coolDownMs ?? Math.min(60_000, Math.round(loadMs / 10)));
  }

  stop(): void {
    this.endOfLoad();
    this.#ended.all.abort();
  }

  snapshot(): Resource[] {
    return [...this.#lasting, ...this.#children].map((log) => log.snapshot(this.#secrets));
  }
}
