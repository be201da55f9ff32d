import { maskUrl } from "../core/urls.ts";
import { fetchVia } from "../http/fetch.ts";
import type { HttpTarget } from "../http/types.ts";
import type { Source } from "./readings.ts";

const STANDARD = ["process_resident_memory_bytes", "process_open_fds"];
const START_TIME = "process_start_time_seconds";
const CLOCK_SKEW_S = 5;
const DIRECT: HttpTarget = { url: "", headers: {}, cookies: false, insecure: false, resolve: [] };

/** The values of some metrics in Prometheus text, each as one number for every set of labels. */
export function samplesOf(text: string, names: string[]): Map<string, number[]> {
  const samples = new Map<string, number[]>();
  for (const line of text.split("\n")) {
    const name = /^[\w:]+/.exec(line)?.[0] ?? "";
    if (!names.includes(name)) continue;
    // A label's value may hold anything, but what follows the last brace cannot.
    const value = Number(
      line
        .slice(Math.max(name.length, line.split(" # ")[0]?.lastIndexOf("} ") ?? 0) + 1)
        .trim()
        .split(/\s+/)[0],
    );
    if (!Number.isFinite(value)) continue;
    const values = samples.get(name) ?? [];
    samples.set(name, values);
    values.push(value);
  }
  return samples;
}

/** `via` lends its TLS and proxy settings. The only credentials sent are the endpoint's own. */
export function prometheusSource(
  { url, headers }: { url: string; headers: Record<string, string> },
  gauges: string[],
  via = DIRECT,
): Source {
  const watchedSinceS = Date.now() / 1000;
  return {
    label: maskUrl(url),
    required: gauges,
    async read() {
      const { status, body } = await fetchVia(via, url, {
        headers: { accept: "text/plain", ...headers },
      });
      if (status !== 200) throw new Error(`HTTP ${status}`);
      const samples = samplesOf(body, [...STANDARD, START_TIME, ...gauges]);
      const startedS = samples.get(START_TIME)?.reduce((a, b) => Math.max(a, b));
      samples.delete(START_TIME);
      if (samples.size === 0)
        throw new Error(`it has none of ${[...STANDARD, ...gauges].join(", ")}`);
      const values = new Map(
        [...samples].map(([name, all]) => [name, all.reduce((a, b) => a + b)]),
      );
      return {
        process: startedS?.toFixed(0),
        isNew: (startedS ?? 0) > watchedSinceS - CLOCK_SKEW_S,
        values,
      };
    },
  };
}
