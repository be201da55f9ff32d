import { z } from "zod";
import { estimateTokens } from "../clients/limits.ts";
import { shorten } from "../core/text.ts";
import {
  counted,
  formatBytes,
  formatCount,
  formatMs,
  formatRate,
  formatShare,
} from "../core/units.ts";
import type { CheckResult, RunResult } from "../result/schema.ts";
import type { Load } from "../scenario/plan.ts";
import { TRANSPORTS } from "../transport/all.ts";
import type { Block, Table } from "./blocks.ts";
import { failureList, slowestList } from "./cause-blocks.ts";
import { opening } from "./opening.ts";
import { durationsOf, percentilesOf } from "./percentile-charts.ts";
import { taskTable } from "./task-blocks.ts";
import { timeline } from "./time-charts.ts";

/** What fits a screen. */
const MAX_BARS = 10;
const MAX_NAMED_STEPS = 4;
const MAX_SIZES = 8;
const MAX_OUTAGES = 20;

const describeOutcome = ({ calls, durationMs, latencyMs }: RunResult): string =>
  [
    `${counted(calls.total, "call")} in ${formatMs(durationMs)}`,
    ...(calls.failed === 0
      ? [formatRate(calls.perSecond), "none failed"]
      : [`${formatRate(calls.perSecond)} succeeded`, `${formatCount(calls.failed)} failed`]),
    ...(calls.cancelled > 0 ? [`${formatCount(calls.cancelled)} more cancelled`] : []),
    ...(latencyMs ? [`p99 ${formatMs(latencyMs.p99)}`] : []),
  ].join(", ");

export function runBlocks(result: RunResult): Block[] {
  const { calls, target, notes } = result;
  return [
    ...opening(result, {
      facts: describeOutcome(result),
      details: [target.address, describeTarget(target), describeWork(result)],
      runOf: () => result,
    }),
    tiles(result),
    timeline(result),
    { kind: "charts", charts: [percentilesOf(result)] },
    figureTable(result),
    callTable("Step", result.steps.length > 1 ? result.steps : []),
    callTable("Flow", flowsOfTheirOwn(result)),
    callTable("Instance", result.instances),
    clientTable(result),
    taskTable(result),
    sizeTable(result),
    outageTable(result),
    latencyBars(result),
    slowestList(result),
    failureList("Failures", result.failures, calls.total),
    failureList("Failed handshakes", result.handshakes.failures, result.handshakes.total),
    { kind: "notes", notes: [...caveats(result), ...notes] },
  ];
}

export function describeTarget({
  transport,
  protocolVersion,
  server,
}: CheckResult["target"]): string {
  return [
    transport && TRANSPORTS[transport].title,
    protocolVersion && `MCP ${protocolVersion}`,
    server,
  ]
    .filter(Boolean)
    .join(", ");
}

export const describeWork = (run: RunResult): string =>
  `${describeCalls(run)}: ${describeLoad(run.plan.load)}${run.plan.load.as ? `, as ${run.plan.load.as.join(", ")}` : ""}`;

export function describeCalls({ steps }: RunResult): string {
  const names = steps.slice(0, MAX_NAMED_STEPS).map(({ name }) => shorten(name, 40));
  const more = steps.length > names.length ? ` and ${steps.length - names.length} more` : "";
  return `Calling ${names.join(", ")}${more}`;
}

/** A rate that differs from the calls over the time by more than this share needs a word. */
const UNEXPLAINED_SHARE = 0.05;

function caveats({ steps, latencyMs, calls, durationMs }: RunResult): string[] {
  const inTime = (calls.perSecond * durationMs) / 1000;
  const count = latencyMs?.count ?? 0;
  return [
    steps.every(({ name }) => name === "tools/list") &&
      "Only tools/list was sent. Name a tool with --tool.",
    count > 0 && count < 100 && `With ${counted(count, "call")}, p99 is only the slowest one.`,
    calls.ok - inTime > UNEXPLAINED_SHARE * calls.ok &&
      `The ${formatCount(calls.ok)} successes took the target longer than the run, and the rate allows for that.`,
  ].filter((note) => typeof note === "string");
}

function describeLoad({
  clients,
  rate,
  arrivals,
  stages,
  startingClients,
  warmupMs,
}: Load): string {
  const ramp = (from: number) => [from, ...stages.map(({ to }) => to)].join(" to ");
  const pace =
    rate === undefined
      ? `${startingClients ? `${ramp(startingClients)} clients` : counted(clients, "client")} in a closed loop`
      : `${counted(clients, "client")}, ${ramp(rate)} flows/s${arrivals === "poisson" ? " at random" : ""}`;
  return warmupMs > 0 ? `${pace}, after ${formatMs(warmupMs)} of warm-up` : pace;
}

function tiles({ calls, latencyMs, firstEventMs, traffic }: RunResult): Block {
  const texts = {
    throughput: formatRate(calls.perSecond),
    p50: formatMaybeMs(latencyMs?.p50),
    p99: formatMaybeMs(latencyMs?.p99),
    "first event p50": formatMaybeMs(firstEventMs?.p50),
    failed: calls.total > 0 ? formatShare(calls.failed / calls.total) : "-",
    connections: formatCount(traffic.peakConnections),
  };
  return { kind: "tiles", tiles: Object.entries(texts).map(([label, text]) => ({ label, text })) };
}

function figureTable(result: RunResult): Table {
  const figures = {
    latency: result.latencyMs,
    "first event": result.firstEventMs,
    headers: result.headersMs,
    "event gap": result.eventGapMs,
    handshake: result.handshakeMs,
  };
  const rows = Object.entries(figures).flatMap(([name, one]) =>
    one ? [[name, ...[one.p50, one.p90, one.p95, one.p99, one.p999, one.max].map(formatMs)]] : [],
  );
  return {
    kind: "table",
    header: ["", "p50", "p90", "p95", "p99", "p99.9", "max"],
    // A plain JSON reply is its own first event, and often comes with its headers.
    rows: rows.map((row, at) =>
      row.slice(1).join() === rows[at - 1]?.slice(1).join()
        ? row.map((cell, column) => [cell, "same"][column] ?? "")
        : row,
    ),
  };
}

export const formatMaybeMs = (ms: number | undefined): string =>
  ms === undefined ? "-" : formatMs(ms);

const savedFlow = z.object({ name: z.string(), steps: z.array(z.looseObject({})) });

/** A flow of one call has the figures of its step, unless another flow shares that. */
function flowsOfTheirOwn({ flows, steps, plan }: RunResult): RunResult["flows"] {
  const oneCall = plan.flows.flatMap((saved) => {
    const flow = savedFlow.safeParse(saved).data;
    const [call, ...more] =
      flow?.steps.filter((step) => "params" in step || "parallel" in step) ?? [];
    return more.length === 0
      ? { flow: flow?.name, step: steps.find(({ name }) => name === call?.name) }
      : [];
  });
  return flows.filter(({ name, calls }) =>
    oneCall.every(({ flow, step }) => flow !== name || step?.calls.total !== calls.total),
  );
}

/** One that never answered is the slowest of all. */
const slowness = ({ latencyMs, calls }: RunResult["flows"][number]): number =>
  latencyMs?.p99 ?? (calls.total > 0 ? Number.MAX_VALUE : 0);

const callTable = (title: string, steps: RunResult["flows"]): Table => ({
  kind: "table",
  header: [title, title === "Flow" ? "flows" : "calls", "failed", "p50", "p99", "max"],
  rows: steps
    .toSorted((a, b) => slowness(b) - slowness(a))
    .map(({ name, calls, latencyMs }) => [
      name,
      ...[calls.total, calls.failed].map(formatCount),
      ...[latencyMs?.p50, latencyMs?.p99, latencyMs?.max].map(formatMaybeMs),
    ]),
});

const clientTable = ({ byClient = [] }: RunResult): Table => ({
  kind: "table",
  header: ["Client", "calls", "failed", "p50", "of it set-up", "p99", "max"],
  rows: byClient.map(({ name, calls, latencyMs, setUpMs }) => [
    name,
    ...[calls.total, calls.failed].map(formatCount),
    ...[latencyMs?.p50, setUpMs?.p50, latencyMs?.p99, latencyMs?.max].map(formatMaybeMs),
  ]),
});

function sizeTable({ steps, target: { toolList } }: RunResult): Table {
  const row = (name: string, sizes: number[]) => [
    name,
    ...sizes.map(formatBytes),
    `~${formatCount(estimateTokens(Math.max(...sizes)))}`,
  ];
  return {
    kind: "table",
    header: ["Result size", "p50", "p99", "max", "max tokens (estimate)"],
    rows: [
      ...steps
        .flatMap(({ name, resultBytes }) => (resultBytes ? { name, ...resultBytes } : []))
        .sort((a, b) => b.max - a.max)
        .slice(0, MAX_SIZES)
        .map(({ name, p50, p99, max }) => row(name, [p50, p99, max])),
      ...(toolList
        ? [row(`list of ${counted(toolList.tools, "tool")}`, Array(3).fill(toolList.bytes))]
        : []),
    ],
  };
}

const outageTable = ({ outages }: RunResult): Table => ({
  kind: "table",
  header: ["Outage (UTC)", "at", "lasted", "calls lost", "sessions", "recovered in"],
  rows: outages
    .toSorted((a, b) => b.callsLost - a.callsLost || b.durationMs - a.durationMs)
    .slice(0, MAX_OUTAGES)
    .sort((a, b) => a.startMs - b.startMs)
    .map(({ at, isTotal, startMs, durationMs, callsLost, sessionsLost, recoveredAfterMs }) => [
      `${at.slice(11, 19)} ${isTotal ? "total" : "partial"}`,
      ...[startMs, durationMs].map(formatMs),
      ...[callsLost, sessionsLost].map(formatCount),
      recoveredAfterMs === null ? "never" : formatMs(recoveredAfterMs),
    ]),
});

/** Bucket edges that people count in: the finest series that covers the range in a few bars. */
function edgesMs(minMs: number, maxMs: number): number[] {
  const everyStep = (step: number) =>
    Array.from({ length: Math.ceil(90 / step) }, (_, index) => 10 + index * step);
  const series = [...[1, 2, 5].map(everyStep), [10, 15, 20, 30, 50, 70], [10, 20, 50], [10]].map(
    (decade) => {
      const all = Array.from({ length: 13 }, (_, power) =>
        decade.map((edge) => (edge * 10 ** power) / 10_000),
      ).flat();
      const covering = (ms: number) => all.findIndex((edge) => edge >= ms);
      return all.slice(covering(minMs), covering(maxMs) + 1);
    },
  );
  return series.find((edges) => edges.length <= MAX_BARS) ?? series.at(-1) ?? [];
}

function latencyBars(result: RunResult): Block {
  const latency = durationsOf(result, "latencyMs");
  const values = [...latency.values()];
  const edges = values.length > 0 ? edgesMs(latency.minMs, latency.maxMs) : [];
  const bars = edges.map((edgeMs, index) => {
    const inside = values.filter(([ms]) => ms <= edgeMs && ms > (edges[index - 1] ?? -1));
    const value = inside.reduce((total, [, count]) => total + count, 0);
    return { label: `to ${formatMs(edgeMs)}`, value, text: formatCount(value) };
  });
  return { kind: "bars", title: "Latency", bars };
}
