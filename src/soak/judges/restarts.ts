import type { Finding } from "../../core/finding.ts";
import { counted, formatMs } from "../../core/units.ts";
import type { Resource } from "../../metrics/series.ts";
import { unreadStretch, withoutCopies } from "./coverage.ts";
import { notAskedFor, untested } from "./untested.ts";

const ID = "restarts";
/** More would not fit a sentence. */
const MAX_NAMED = 5;

export function restartsFinding(resources: Resource[], loadEndMs: number): Finding {
  const restartsMs = withoutCopies(
    resources.toSorted((a, b) => (b.restartsMs?.length ?? 0) - (a.restartsMs?.length ?? 0)),
  )
    .flatMap((one) => one.restartsMs ?? [])
    .sort((a, b) => a - b);
  const evidence = { restartsMs };
  if (restartsMs.length > 0) {
    const when = restartsMs.slice(0, MAX_NAMED).map((ms) => formatMs(Math.max(0, ms)));
    const summary = `A server process ended or was replaced ${counted(restartsMs.length, "time")}, at ${when.join(", ")}${restartsMs.length > MAX_NAMED ? " and later" : ""}.`;
    const fix =
      "Unless this was a deploy, look in the server's log for a crash or an out-of-memory kill.";
    return { id: ID, status: "fail", summary, evidence, fix };
  }
  const gone = resources.find(({ problem, isGone }) => problem && isGone);
  if (gone) {
    const summary = `${gone.source} stopped answering, and had not come back by the end: ${gone.problem}.`;
    return untested(ID, summary, "See whether the server crashed when the load ended.");
  }
  if (resources.length === 0 || resources.some((one) => one.restartsMs === undefined)) {
    const fix = "Give --pid, or --server-metrics with process_start_time_seconds.";
    return notAskedFor(
      ID,
      "The server's processes were not watched, so a restart would not show.",
      fix,
    );
  }
  for (const { source, gauges } of resources) {
    const points = gauges.flatMap(({ processes }) => processes.flat());
    const stretch = unreadStretch(points, loadEndMs);
    const fix = "Check that it can be read throughout.";
    if (stretch) return untested(ID, `There are no readings of ${source} ${stretch}.`, fix);
  }
  return { id: ID, status: "pass", summary: "The same processes ran throughout.", evidence };
}
