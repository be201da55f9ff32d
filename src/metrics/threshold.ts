import { FAILURE_KINDS, type FailureKind } from "../core/failure.ts";
import { didYouMean } from "../core/suggest.ts";
import { parseBytes, parseDurationMs } from "../core/units.ts";
import { CALL_FIGURES, type CallFigure } from "./snapshot.ts";

export type Metric =
  | { kind: "time"; figure: CallFigure | "handshakeMs"; percent: number | "mean" }
  | { kind: "errors"; of: FailureKind | undefined; isShare: boolean }
  | { kind: "size"; percent: number | "mean" }
  | { kind: "throughput" }
  | { kind: "outage" };

export interface Threshold {
  /** Its normal spelling. */
  id: string;
  metric: Metric;
  scope: { kind: "step" | "flow" | "window"; name: string } | undefined;
  operator: "<" | "<=" | ">" | ">=";
  /** Milliseconds, bytes, a share of one, a count or calls per second. */
  value: number;
}

/*
 * threshold = metric [ "{step:" NAME "}" | "{flow:" NAME "}" | "{window:" DURATION "}" ] ( "<" | "<=" | ">" | ">=" ) value
 * metric    = [ figure "." ] statistic | "size." statistic | "errors" [ "." kind ] | "throughput" | "outage"
 * statistic = "p99" | "p99.9" | "p999" | "p(99)" | "min" | "mean" | "avg" | "med" | "max"
 */
const GRAMMAR = /^([^\s{<>]+)\s*(?:\{\s*(step|flow|window)\s*:(.+)\}\s*)?([<>]=?)([^{}<>]+)$/s;
const NUMBER = /^(\d{1,15}(\.\d+)?|\.\d+)$/;
const FIGURES = [...CALL_FIGURES, "handshakeMs"] as const;
const NAMED_PERCENTS = new Map<string, number | "mean">([
  ["min", 0],
  ["med", 50],
  ["max", 100],
  ["mean", "mean"],
  ["avg", "mean"],
]);

type Reading = { name: string; metric: Metric; value: number; shown: string } | string;

/** The threshold, or what is wrong with its text. */
export function parseThreshold(text: string): Threshold | string {
  const [, name = "", kind, scopeName = "", operator, value = ""] = GRAMMAR.exec(text.trim()) ?? [];
  if (operator === undefined) return 'write a metric, < or >, and a value, as in "p99 < 500ms"';
  const reading = read(name, value.split(/\s+/).reduce(joinWords));
  if (typeof reading === "string") return reading;
  const { metric } = reading;
  const scope: Threshold["scope"] =
    kind === "step" || kind === "flow" || kind === "window"
      ? { kind, name: scopeName.trim() }
      : undefined;
  const isOfWholeRun =
    metric.kind === "outage" || (metric.kind === "time" && metric.figure === "handshakeMs");
  if (scope && isOfWholeRun) return `${name} belongs to the whole run, not to a ${scope.kind}`;
  const windowProblem = kind === "window" && problemWithWindow(metric, scopeName);
  if (windowProblem) return windowProblem;
  if (kind === "flow" && metric.kind === "time" && metric.figure !== "latencyMs")
    return "a flow has only latency, size, errors and throughput";
  return {
    id: `${reading.name}${scope ? `{${scope.kind}:${scope.name}}` : ""} ${operator} ${reading.shown}`,
    metric,
    scope,
    operator: operator as Threshold["operator"],
    value: reading.value,
  };
}

/** A space may stand before a unit. Between digits it is a slip, which must not make another number. */
const joinWords = (before: string, word: string): string =>
  /[\d.]/.test(before.at(-1) ?? "") && /^[\d.]/.test(word) ? `${before} ${word}` : before + word;

function problemWithWindow(metric: Metric, width: string): string | undefined {
  const widthMs = parseDurationMs(width) ?? 0;
  if (widthMs === 0 || widthMs % 1000 !== 0)
    return "a window is a whole number of seconds, as in p99{window:10s}";
  const isKept =
    metric.kind === "time"
      ? metric.figure === "latencyMs" || metric.figure === "firstEventMs"
      : !("of" in metric && metric.of);
  return isKept ? undefined : "a window has only latency, firstEvent, size, errors and throughput";
}

function read(name: string, value: string): Reading {
  if (name === "errors" || name.startsWith("errors.")) return readErrors(name, value);
  if (name === "outage") return readDuration(name, { kind: "outage" }, value);
  if (name !== "throughput") return readStatistic(name, value);
  const rate = value.replace(/\/s$/, "");
  if (!NUMBER.test(rate)) return "throughput is a number of calls per second";
  return { name, metric: { kind: "throughput" }, value: Number(rate), shown: rate };
}

function readErrors(name: string, value: string): Reading {
  const kind = name === "errors" ? undefined : name.slice("errors.".length);
  const of = FAILURE_KINDS.find((known) => known === kind);
  if (kind !== undefined && of === undefined) {
    return `there is no failure kind "${kind}".${didYouMean(kind, FAILURE_KINDS)}`;
  }
  const isShare = value.endsWith("%");
  const amount = isShare ? value.slice(0, -1) : value;
  if (!(isShare ? NUMBER : /^\d{1,15}$/).test(amount)) {
    return "errors are a share such as 0.1%, or a whole number of calls";
  }
  const metric: Metric = { kind: "errors", of, isShare };
  // Dividing would put 1.1% a hair above 11 calls in 1,000.
  return { name, metric, value: Number(isShare ? `${amount}e-2` : amount), shown: value };
}

function readStatistic(name: string, value: string): Reading {
  const [, prefix = "latency", statistic = ""] = /^(?:([A-Za-z]+)\.)?(.*)$/.exec(name) ?? [];
  const figure = FIGURES.find((known) => known === prefix || known === `${prefix}Ms`);
  const percent = NAMED_PERCENTS.get(statistic) ?? readPercent(statistic);
  if (percent === undefined) return noSuchMetric(name);
  const normal = percent === "mean" ? "mean" : ({ 0: "min", 100: "max" }[percent] ?? `p${percent}`);
  if (prefix === "size") return readSize(`size.${normal}`, percent, value);
  if (figure === undefined) return noSuchMetric(name);
  // Only k6's own spellings may leave out the unit, which there is milliseconds.
  const isK6 = /^(p\(|avg|med)/.test(statistic) && NUMBER.test(value);
  const fullName = figure === "latencyMs" ? normal : `${figure.slice(0, -2)}.${normal}`;
  return readDuration(fullName, { kind: "time", figure, percent }, isK6 ? `${value}ms` : value);
}

function noSuchMetric(name: string): string {
  const figures = [...FIGURES.slice(1).map((one) => one.slice(0, -2)), "size"];
  const known = ["p99", ...figures.map((one) => `${one}.p99`), "errors", "throughput", "outage"];
  return `there is no metric "${name}".${didYouMean(name, known)} There are: ${known.join(", ")}. In place of p99, write any percentile, min, mean or max.`;
}

function readSize(name: string, percent: number | "mean", shown: string): Reading {
  const value = parseBytes(shown);
  return value === undefined
    ? `"${shown}" needs a unit, as in 900B, 100KB or 2MB`
    : { name, metric: { kind: "size", percent }, value, shown };
}

function readPercent(statistic: string): number | undefined {
  const [, digits] = /^p(\d+(?:\.\d{1,6})?)$/.exec(statistic.replace(/^p\((.*)\)$/, "p$1")) ?? [];
  const percent = Number(digits?.replace(/^99(\d{1,6})$/, "99.$1"));
  return percent <= 100 ? percent : undefined;
}

function readDuration(name: string, metric: Metric, shown: string): Reading {
  const value = parseDurationMs(shown);
  return value === undefined
    ? `"${shown}" needs a unit, as in 500ms or 2s`
    : { name, metric, value, shown };
}

/** More than a sound server loses by chance, and less than its users would put up with. */
const DEFAULT_ERROR_SHARE = 0.01;

/** `errors < 1%`, overall and for each of several steps, where the user has set no such limit. */
export function defaultsFor(given: Threshold[], stepNames: string[]): Threshold[] {
  const limited = given
    .filter(({ metric, operator }) => metric.kind === "errors" && !metric.of && operator[0] === "<")
    .flatMap(({ scope }) => (scope && scope.kind !== "step" ? [] : [scope?.name]));
  const scopes = [undefined, ...(stepNames.length > 1 ? stepNames : [])];
  return scopes
    .filter((step) => !limited.includes(step))
    .map((step) => ({
      id: `errors${step === undefined ? "" : `{step:${step}}`} < 1%`,
      metric: { kind: "errors", of: undefined, isShare: true },
      scope: step === undefined ? undefined : { kind: "step", name: step },
      operator: "<",
      value: DEFAULT_ERROR_SHARE,
    }));
}

/** The largest share of the run's or a step's calls that may fail. */
export const allowedErrorShare = (thresholds: Threshold[]): number =>
  Math.max(
    DEFAULT_ERROR_SHARE,
    ...thresholds.map(({ metric, scope, operator, value }) => {
      const isLimit =
        metric.kind === "errors" && metric.isShare && !metric.of && operator[0] === "<";
      return isLimit && scope?.kind !== "window" ? value : 0;
    }),
  );

export function holds({ operator, value: limit }: Threshold, value: number): boolean {
  if (value === limit) return operator.endsWith("=");
  return value < limit === operator.startsWith("<");
}

export const parseThresholds = (ids: string[]): Threshold[] =>
  ids.map(parseThreshold).filter((one) => typeof one !== "string");
