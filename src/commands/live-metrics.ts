import { createServer } from "node:http";
import { type Metric, prometheusContentType, Registry } from "prom-client";
import { StartError } from "../core/start-error.ts";
import { listen, parseListenAddress } from "../io/listen.ts";
import { Histogram } from "../metrics/histogram.ts";
import type { CallFigure, Snapshot } from "../metrics/snapshot.ts";

const BUCKETS_MS = [
  ...[1, 10, 100, 1000].flatMap((decade) => [decade, 2.5 * decade, 5 * decade]),
  ...[10_000, 30_000, 60_000, Infinity],
];
/** However often it is scraped, the load is interrupted no more often than this. */
const FRESH_MS = 1000;
/** A scraper cannot sit on one of the load's descriptors. */
const REQUEST_MS = 5000;
const SILENCE_MS = 10_000;

interface Sample {
  value: number;
  labels: Record<string, string | number>;
  metricName?: string;
}

const one = (value: number): Sample[] => [{ value, labels: {} }];

const durations = (figure: CallFigure) => (snapshot: Snapshot, name: string) =>
  snapshot.steps.flatMap(({ name: step, figures }): Sample[] => {
    const histogram = Histogram.of(figures[figure]);
    const values = [...histogram.values()];
    const upTo = (edgeMs: number) =>
      values.reduce((total, [ms, count]) => total + (ms <= edgeMs ? count : 0), 0);
    return [
      ...BUCKETS_MS.map((edgeMs) => ({
        metricName: `${name}_bucket`,
        labels: { step, le: edgeMs === Infinity ? "+Inf" : edgeMs / 1000 },
        value: upTo(edgeMs),
      })),
      { metricName: `${name}_sum`, labels: { step }, value: histogram.sumMs / 1000 },
      { metricName: `${name}_count`, labels: { step }, value: histogram.count },
    ];
  });

const outcomes = (
  ok: number,
  failures: Snapshot["handshakes"]["failures"],
  labels = {},
): Sample[] =>
  [["ok", { count: ok }] as const, ...Object.entries(failures)].map(([outcome, { count }]) => ({
    value: count,
    labels: { ...labels, outcome },
  }));

const METRICS: [
  name: string,
  type: string,
  help: string,
  read: (snapshot: Snapshot, name: string) => Sample[],
][] = [
  [
    "calls_total",
    "counter",
    "Calls that have ended",
    ({ steps }) =>
      steps.flatMap(({ name, ok, failures }) => outcomes(ok, failures, { step: name })),
  ],
  [
    "handshakes_total",
    "counter",
    "Attempts to open a session",
    ({ handshakes }) => outcomes(handshakes.ok, handshakes.failures),
  ],
  ["latency_seconds", "histogram", "From release to response", durations("latencyMs")],
  [
    "first_event_seconds",
    "histogram",
    "From release to the first message",
    durations("firstEventMs"),
  ],
  ["calls_in_flight", "gauge", "Calls that are waiting", ({ unfinished }) => one(unfinished)],
  [
    "streams_open",
    "gauge",
    "Quiet streams that are open",
    ({ streams }) => one(streams?.open.at(-1)?.[1] ?? 0),
  ],
  [
    "stream_drops_total",
    "counter",
    "Quiet streams that were dropped",
    ({ streams }) => one(streams?.dropped ?? 0),
  ],
  [
    "generator_cpu_seconds_total",
    "counter",
    "Our own CPU time",
    ({ generator }) => one(generator.cpuMs / 1000),
  ],
];

/** Serves a run's figures to Prometheus at `[HOST:]PORT`, on loopback unless a host is named. */
export async function serveLiveMetrics(
  address: string | number,
  peek: () => Promise<Snapshot | undefined>,
): Promise<() => void> {
  if (parseListenAddress(String(address))?.port === 0)
    throw new StartError(`--prometheus: "${address}" must be a port, or HOST:PORT.`);
  let latest: { atMs: number; page: Promise<string> } | undefined;
  const options = { requestTimeout: REQUEST_MS, connectionsCheckingInterval: FRESH_MS };
  const server = createServer(options, (_request, response) => {
    if (latest === undefined || performance.now() - latest.atMs > FRESH_MS)
      latest = { atMs: performance.now(), page: peek().then(pageOf) };
    latest.page.then(
      (page) => response.setHeader("content-type", prometheusContentType).end(page),
      () => response.writeHead(500).end(),
    );
  }).setTimeout(SILENCE_MS);
  await listen(server, "--prometheus", address);
  return () => server.close().closeAllConnections();
}

function pageOf(snapshot: Snapshot | undefined): Promise<string> {
  const registry = new Registry();
  for (const [suffix, type, help, read] of METRICS) {
    const name = `mcp_soak_${suffix}`;
    const get = () => ({ name, type, help, values: snapshot ? read(snapshot, name) : [] });
    // The library's own classes count events as they happen, while ours are counted already.
    registry.registerMetric({ name, get } as unknown as Metric);
  }
  return registry.metrics();
}
