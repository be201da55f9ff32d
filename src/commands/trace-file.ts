import { open } from "node:fs/promises";
import { finished } from "node:stream/promises";
import type { Finding } from "../core/finding.ts";
import { Trace } from "../mcp/trace.ts";
import { requireWritable } from "../result/files.ts";

/** A full disk must not cost the run its result, so closing gives a warning in place of an error. */
export async function openTrace(
  file: string,
): Promise<{ trace: Trace; close(): Promise<Finding[]> }> {
  await requireWritable(file);
  const stream = (await open(file, "w")).createWriteStream();
  const closed = finished(stream).then(
    (): Finding[] => [],
    ({ message }: Error): Finding[] => [
      {
        id: "trace",
        status: "warn",
        summary: `The trace is incomplete: ${message}.`,
        evidence: {},
      },
    ],
  );
  return { trace: new Trace((line) => stream.write(line)), close: () => stream.end() && closed };
}
