import type { Finding } from "../../core/finding.ts";
import { StartError } from "../../core/start-error.ts";
import { pause, within } from "../../core/waiting.ts";
import { secretsOf } from "../../mcp/target.ts";
import type { Resource } from "../../metrics/series.ts";
import type { Plan, Watch } from "../../scenario/plan.ts";
import { Secrets } from "../../secrets/secrets.ts";
import { pidSource, stdioSource } from "./process-source.ts";
import { prometheusSource } from "./prometheus-source.ts";
import type { Source } from "./readings.ts";
import { SourceLog } from "./source-log.ts";

/** Twenty to each block of a trend, within a pace that neither burdens the server nor misses its end. */
const READINGS = { count: 240, leastMs: 500, mostMs: 10_000 };
/** The default cool-down: time for a collection or an idle sweep, in proportion to the run. */
const COOL_DOWN = { share: 0.1, mostMs: 60_000 };
/** How long the reading that ends a run may take. */
const LAST_READING_MS = 5000;
/** Readings keep their pace however long each takes, but a slow source still gets a rest. */
const LEAST_PAUSE_MS = 100;
/** A source that comes and goes must not fill the terminal. */
const WARNINGS_APART_MS = 60_000;

/** Reads the server's use of resources through a run and, in a soak, its cool-down. */
export class ResourceWatch {
  /** stdio servers end with their clients, so they have no cool-down. */
  readonly #lasting: SourceLog[];
  readonly #children: SourceLog[];
  readonly #intervalMs: number;
  readonly #coolDownMs: number | undefined;
  #startMs = 0;
  readonly #ended = { load: new AbortController(), all: new AbortController() };

  constructor(
    { target, load }: Plan,
    { serverMetrics, gauges, pids, coolDownMs }: Watch,
    more: Source[] = [],
  ) {
    const via = target.kind === "http" ? target : undefined;
    const secrets = new Secrets();
    for (const source of serverMetrics)
      secretsOf(
        { kind: "http", cookies: false, insecure: false, resolve: [], ...source },
        undefined,
        secrets,
      );
    if (gauges.length > 0 && serverMetrics.length === 0)
      throw new StartError("--gauge names a metric of --server-metrics, so give that too.");
    const sources = [
      ...serverMetrics.map((source) => prometheusSource(source, gauges, via)),
      ...pids.map(pidSource),
      ...more,
    ];
    this.#lasting = sources.map((source) => new SourceLog(source, secrets));
    this.#children =
      target.kind === "stdio"
        ? [new SourceLog(stdioSource(load.sessionFlows === undefined), secrets)]
        : [];
    this.#intervalMs = Math.min(
      READINGS.mostMs,
      Math.max(READINGS.leastMs, (load.durationMs ?? 0) / READINGS.count),
    );
    this.#coolDownMs = coolDownMs;
  }

  /** `onProblem` hears at once of a source that cannot be read, while there is still time to mend it. */
  start(startMs: number, onProblem: (resource: Resource) => void): void {
    this.#startMs = startMs;
    const follow = async (log: SourceLog, { signal }: AbortController) => {
      let told: string | undefined;
      let quietUntilMs = 0;
      let askedMs: number;
      do {
        askedMs = performance.now();
        await log.read(startMs, signal);
        const { problem } = log;
        if (problem === undefined) told = undefined;
        else if (problem !== told && performance.now() >= quietUntilMs && !signal.aborted) {
          told = problem;
          quietUntilMs = performance.now() + WARNINGS_APART_MS;
          onProblem(log.snapshot());
        }
        // stdio servers come and go with their clients, so only the first reading warns.
        if (this.#children.includes(log)) quietUntilMs = Infinity;
      } while (
        await pause(
          Math.max(LEAST_PAUSE_MS, askedMs + this.#intervalMs - performance.now()),
          signal,
        )
      );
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
      : (this.#coolDownMs ?? Math.min(COOL_DOWN.mostMs, Math.round(COOL_DOWN.share * loadMs)));
  }

  /** Reads once more, so that a server which died since the last reading is not missed. */
  async readLast(): Promise<void> {
    this.stop();
    const last = new AbortController();
    const readings = this.#lasting.map((log) => log.read(this.#startMs, last.signal));
    await within(LAST_READING_MS, Promise.all(readings));
    // Whoever awaits this first takes its snapshot, in which a reading that hangs is still overdue.
    setImmediate(() => last.abort());
  }

  stop(): void {
    this.endOfLoad();
    this.#ended.all.abort();
  }

  snapshot(): Resource[] {
    return [...this.#lasting, ...this.#children].map((log) => log.snapshot());
  }
}

export const cannotRead = ({ source, problem }: Resource): Finding => ({
  id: "resources",
  status: "warn",
  summary: `Cannot read ${source}: ${problem}`,
  evidence: {},
});
