import { fetchVia } from "../../http/fetch.ts";
import type { HttpTarget } from "../../http/target.ts";
import { maskUrl } from "../../secrets/urls.ts";
import { Rates } from "./rates.ts";
import { CPU, LOOP_LAG, type Source } from "./readings.ts";

const MEMORY = "process_resident_memory_bytes";
/** Micrometer lists the heap and the rest under one name, told apart by a label. */
const JVM_MEMORY = "jvm_memory_used_bytes";
/** What prom-client, Go's and Python's clients and Micrometer publish unasked. */
const STANDARD = [
  ...[MEMORY, "nodejs_heap_size_used_bytes", "go_memstats_heap_alloc_bytes", JVM_MEMORY],
  ...["process_open_fds", "process_files_open_files"],
];
const LIMITS = {
  process_open_fds: "process_max_fds",
  process_files_open_files: "process_files_max_files",
};
const CPU_SECONDS = "process_cpu_seconds_total";
/** These runtimes run a server's code on one core at a time. Others say how many they may use. */
const ONE_CORE = /^(nodejs_|python_info)/m;
const CORES = ["go_sched_gomaxprocs_threads", "system_cpu_count"];
const LAG_SECONDS = ["nodejs_eventloop_lag_p99_seconds", "nodejs_eventloop_lag_seconds"];
const START_TIME = "process_start_time_seconds";
/** `Date` counts whole seconds, and a server may cache it for one more. */
const CLOCK_SLACK_MS = 2000;
/** One process's CPU time never falls. Once could be a restart within the same second. */
const MIXED_FALLS = 2;
const DIRECT: HttpTarget = {
  kind: "http",
  url: "",
  headers: {},
  cookies: false,
  insecure: false,
  resolve: [],
};

/** A label's value may hold anything but a line break, with a backslash before a quote. */
const LABELS = /[ \t]*\{[^"}\n]*(?:"[^"\\\n]*(?:\\[^\n][^"\\\n]*)*"[^"}\n]*)*\}[ \t]*/.source;
const NUMBER = /[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?(?!\S)/.source;
const AFTER_NAME = new RegExp(`^(?:${LABELS}|[ \\t]+)(${NUMBER})`);
/** Many more labels would overflow the pattern's stack. */
const MAX_LINE_LENGTH = 64 * 1024;

/** A metric's value in Prometheus text for each set of labels: NaN where it is no plain number. */
export function* samplesOf(text: string, name: string): Generator<number> {
  const lines = new RegExp(`(?:^|\\n)[ \\t]*${name}(?![\\w:])([^\\n]*)`, "g");
  for (const [, rest = ""] of text.matchAll(lines)) {
    if (name === JVM_MEMORY && rest.includes('area="nonheap"')) continue;
    yield rest.length > MAX_LINE_LENGTH ? Number.NaN : Number(AFTER_NAME.exec(rest)?.[1]);
  }
}

/** Undefined unless all the samples are sound, since a sum of some would pass for a fall. */
function combined(text: string, name: string, join: (a: number, b: number) => number) {
  let total: number | undefined;
  for (const value of samplesOf(text, name)) total = join(total ?? 0, value);
  return Math.abs(total ?? Number.NaN) <= Number.MAX_SAFE_INTEGER ? total : undefined;
}

/** `via` lends its TLS and proxy settings. The only credentials sent are the endpoint's own. */
export function prometheusSource(
  { url, headers }: { url: string; headers: Record<string, string> },
  gauges: string[],
  via = DIRECT,
): Source {
  const names = [...STANDARD, ...gauges];
  const rates = new Rates();
  let firstReadMs: number | undefined;
  let last: { process?: string | undefined; cpuSeconds?: number | undefined } = {};
  let falls = 0;
  return {
    label: maskUrl(url),
    required: gauges,
    async read(signal) {
      const reply = await fetchVia(via, url, {
        headers: { accept: "text/plain", ...headers },
        signal,
      });
      if (reply.status !== 200) throw new Error(`HTTP ${reply.status}`);
      const values = new Map<string, number>();
      for (const name of names) {
        const total = combined(reply.body, name, (a, b) => a + b);
        // An exporter that cannot measure memory says 0.
        if (total !== undefined && (name !== MEMORY || total > 0)) values.set(name, total);
      }
      if (values.size === 0)
        throw new Error(`it has no number for ${[MEMORY, ...gauges].join(", ")} or a heap`);

      // The start time is by the server's clock, which may be far from ours.
      const nowMs = Date.parse(reply.date ?? "") || Date.now();
      const startedS = combined(reply.body, START_TIME, Math.max);
      firstReadMs ??= performance.now();
      const watchedMs = performance.now() - firstReadMs;
      const isNew = nowMs - 1000 * (startedS ?? 0) < watchedMs + CLOCK_SLACK_MS;

      const process = startedS?.toFixed(0);
      const firstOf = (some: string[]) =>
        some.map((name) => combined(reply.body, name, Math.max)).find((one) => one !== undefined);
      const cpuSeconds = firstOf([CPU_SECONDS]);
      if (process === last.process && Number(cpuSeconds) < Number(last.cpuSeconds)) falls++;
      last = { process, cpuSeconds };
      const isMixed = falls >= MIXED_FALLS;
      const cores = isMixed ? undefined : rates.of(`${process}`, cpuSeconds);
      const lagS = firstOf(LAG_SECONDS);
      if (cores !== undefined) values.set(CPU, cores);
      if (lagS !== undefined) values.set(LOOP_LAG, Math.round(1000 * lagS));
      const limits = new Map(
        Object.entries(LIMITS).map(([name, limit]) => [
          name,
          combined(reply.body, limit, (a, b) => a + b),
        ]),
      ).set(CPU, ONE_CORE.test(reply.body) ? 1 : firstOf(CORES));
      return { process, isNew, isMixed, values, limits };
    },
  };
}
