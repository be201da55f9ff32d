import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ECHO, scratch } from "../contenders.js";
import { generate, interleave, mcpSoak, median, pathOf, ratio, show } from "../harness.js";

export const title = "Starting, rendering and merging, in wall time";

const SHARDS = 64;
const launcher = pathOf("../bin/mcp-soak.js");

const timed =
  (...args) =>
  async () => {
    const startMs = performance.now();
    await generate(process.execPath, ...args);
    return performance.now() - startMs;
  };

export async function measure(origin) {
  const url = `${origin}/json`;
  const starts = await interleave(
    {
      node: timed("-e", "0"),
      help: timed(launcher, "--help"),
      call: timed(launcher, "run", url, ...ECHO, "-c", "1", "-n", "1"),
    },
    15,
  );
  show("--help", median(starts.help), { unit: " ms" });
  show("--help against node -e 0", ratio(starts.help, starts.node), { atMost: 2.5, unit: "x" });
  show("a whole run of one call", median(starts.call), { unit: " ms" });

  // A real part, given the full 512 windows of a long run and the number of every other part.
  const part = await mcpSoak(
    "run",
    url,
    ...ECHO,
    "-c",
    `${SHARDS * 8}`,
    "-d",
    "2s",
    "--shard",
    `1/${SHARDS}`,
  );
  part.snapshot.timeline.windows = Array(512).fill(part.snapshot.timeline.windows[0]);
  const files = Array.from({ length: SHARDS }, (_, index) => {
    const file = join(scratch, `part-${index}.json`);
    part.plan.load.shard.index = index;
    writeFileSync(file, JSON.stringify(part));
    return file;
  });
  const merged = join(scratch, "merged.json");
  const outputs = ["html", "md", "xml", "csv", "hlog"].flatMap((format) => [
    "-o",
    join(scratch, `report.${format}`),
  ]);
  const works = await interleave(
    {
      merge: timed(launcher, "report", ...files, "-o", merged),
      render: timed(launcher, "report", merged, ...outputs),
    },
    3,
  );
  show("one part of a long run", JSON.stringify(part).length / 1024, { unit: " KB" });
  show(`merging ${SHARDS} such parts`, median(works.merge), { unit: " ms" });
  show("rendering the result in every format", median(works.render), { unit: " ms" });
}
