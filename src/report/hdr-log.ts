import hdr from "hdr-histogram-js";
import { mergeSteps } from "../metrics/merge.ts";
import { CALL_FIGURES } from "../metrics/snapshot.ts";
import type { Result } from "../result/result.ts";
import { runsOf } from "./runs.ts";

/**
 * One interval for each figure of each run, at full precision; the time windows are too coarse for
 * this format. A single run's latency has no tag, which is what the standard tools read by default.
 */
export function renderHdrLog(result: Result): string {
  let log = "";
  const writer = new hdr.HistogramLogWriter((line) => {
    log += line;
  });
  const runs = runsOf(result);
  const startMs = Math.min(...[result, ...runs.map(({ run }) => run)].map(startOf));
  const seconds = (startMs / 1000).toFixed(3);
  writer.outputLogFormatVersion();
  writer.outputComment("Values are microseconds, and Interval_Max is milliseconds");
  writer.outputComment(`[StartTime: ${seconds} (seconds since epoch)]`);
  writer.outputComment(`[BaseTime: ${seconds} (seconds since epoch)]`);
  writer.outputLegend();

  for (const { name, run } of runs) {
    const { figures } = mergeSteps("all", run.snapshot.steps);
    const all = [
      ...CALL_FIGURES.map((figure) => [figure, figures[figure]] as const),
      ["handshakeMs", run.snapshot.handshakes.durations] as const,
    ];
    const fromS = (startOf(run) - startMs) / 1000;
    for (const [figure, encoded] of all) {
      if (encoded === null) continue;
      const histogram = hdr.decodeFromCompressedBase64(encoded.hdrUs, 64);
      const tag = figure.replace(/Ms$/, "");
      if (result.kind !== "run") histogram.tag = `${name}.${tag}`;
      else if (figure !== "latencyMs") histogram.tag = tag;
      writer.outputIntervalHistogram(histogram, fromS, fromS + run.durationMs / 1000);
    }
  }
  return log;
}

const startOf = ({ startedAt }: { startedAt: string }): number => Date.parse(startedAt);
