import { formatCount, formatMs } from "../core/units.ts";
import type { RunResult } from "../result/schema.ts";
import type { Table } from "./blocks.ts";

/** What lies inside the latency of the calls that ran as tasks. */
export const taskTable = ({ steps }: RunResult): Table => ({
  kind: "table",
  header: ["Tasks of", "tasks", "accepted p50", "p99", "polls", "poll p50", "p99"],
  rows: steps.flatMap(({ name, tasks }) => {
    if (tasks === undefined) return [];
    const cells = [tasks.acceptedMs, tasks.pollMs].flatMap((one) =>
      one ? [formatCount(one.count), formatMs(one.p50), formatMs(one.p99)] : ["0", "-", "-"],
    );
    return [[name, ...cells]];
  }),
});
