// The calls to look for in the server's log: the slowest, and one of each common failure.
import { sum } from "../core/numbers.ts";
import { formatCount, formatMs, formatShare } from "../core/units.ts";
import type { CallDetails } from "../metrics/call-details.ts";
import { type Example, exampleOf, type Failures, MAX_EXAMPLES } from "../metrics/failures.ts";
import type { RunResult } from "../result/schema.ts";
import type { Block } from "./blocks.ts";

/** The JSON has more. */
const MAX_SLOW_CALLS = 3;
/** A stage that took less of a call's time is not where it went. */
const LEAST_SPENT_SHARE = 0.05;

const STAGES = {
  waiting: "for a session",
  connecting: "connecting",
  headers: "for headers",
  events: "for the reply",
};

export function slowestList({ slowest = [] }: RunResult): Block {
  const items = slowest.slice(0, MAX_SLOW_CALLS).map((call) => {
    const { step, latencyMs, failure, ownDelayMs = 0 } = call;
    const ours = ownDelayMs > LEAST_SPENT_SHARE * latencyMs;
    const notes = [...spent(call), failure, ours && `up to ${formatMs(ownDelayMs)} of it our own`];
    return {
      label: `${step}: ${formatMs(latencyMs)} (${notes.filter(Boolean).join(", ")})`,
      lines: [searchKeys(call)],
    };
  });
  return { kind: "list", title: "Slowest calls", items };
}

const spent = ({ spentMs, latencyMs }: CallDetails): string[] =>
  Object.entries(STAGES).flatMap(([stage, words]) => {
    const ms = spentMs?.[stage as keyof typeof STAGES] ?? 0;
    return ms >= LEAST_SPENT_SHARE * latencyMs ? `${formatMs(ms)} ${words}` : [];
  });

function searchKeys(call: Partial<Example>): string {
  const { startedAt, at, id, requestId, traceId, instance } = call;
  // Version 0.1.0 had no start, and called the server's request id `traceId`.
  const keys = startedAt
    ? { id, request: requestId, trace: traceId, instance }
    : { id: requestId, request: traceId };
  const known = Object.entries(keys).filter(([, value]) => value !== undefined);
  return [startedAt ?? at, ...known.map((key) => key.join(" "))].join(", ");
}

export function failureList(title: string, failures: Failures, total: number): Block {
  const items = Object.entries(failures)
    .sort(([, a], [, b]) => b.count - a.count)
    .map(([kind, { count, causes, examples }]) => {
      const shown = causes?.slice(0, MAX_EXAMPLES) ?? [];
      const rest = count - sum(shown.map((one) => one.count));
      const example = (one: Example | undefined) =>
        one ? `such as ${one.step ? `${one.step} at ` : ""}${searchKeys(one)}` : [];
      const lines = causes
        ? shown.map(({ message, count }) => [
            `${formatCount(count)} × ${message}`,
            example(exampleOf(message, examples)),
          ])
        : examples
            .filter((one) => exampleOf(one.message, examples) === one)
            .map((one) => [one.message, example(one)]);
      return {
        label: `${kind}: ${formatCount(count)} (${formatShare(count / total)})`,
        lines: [...lines.flat(2), ...(causes && rest > 0 ? [`and ${formatCount(rest)} more`] : [])],
      };
    });
  return { kind: "list", title, items };
}
