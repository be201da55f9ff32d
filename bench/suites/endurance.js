import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { ECHO, scratch } from "../contenders.js";
import { generate, median, pathOf, show } from "../harness.js";

const MINUTES = Number(process.env.BENCH_MINUTES ?? 20);
const READINGS = 40;

export const title = `A ${MINUTES}-minute soak with session churn and failures`;
/** It runs only when it is named. */
export const isLong = true;

export async function measure(origin) {
  const settings = [
    `NODE_OPTIONS=--import=${pathToFileURL(pathOf("peers/heap-log.js"))}`,
    `HEAP_LOG_MS=${(MINUTES * 60e3) / READINGS}`,
  ];
  const flags = [
    "-c",
    "64",
    "-R",
    "8500",
    "-d",
    `${MINUTES}m`,
    "--session-flows",
    "50",
    "--assert",
    "errors < 10%",
    "--json",
    "-o",
    join(scratch, "soak.json"),
  ];
  const command = [
    "env",
    ...settings,
    process.execPath,
    pathOf("../bin/mcp-soak.js"),
    "soak",
    `${origin}/flaky`,
    "--protocol",
    "2025-11-25",
    ...ECHO,
    ...flags,
  ];
  // Its verdict is on the canned target, and not what is being measured.
  const { stdout, stderr } = await generate(...command).catch((error) => error);
  const { calls, handshakes } = JSON.parse(stdout);
  show("calls", calls.total, { atLeast: 500_000 * MINUTES });
  show("failed calls", calls.failed, { atLeast: 1 });
  show("sessions", handshakes.ok);
  show("size of the result", stdout.length / 1024, { unit: " KB" });

  const readings = [...stderr.matchAll(/^heap (\d+) (\d+)$/gm)];
  const heapAround = (share) =>
    ["0", "1"].reduce((total, thread) => {
      const own = readings.filter((match) => match[1] === thread).map((match) => Number(match[2]));
      const end = Math.floor(own.length * share);
      return total + median(own.slice(end - 3, end));
    }, 0);
  show("live heap after the first fifth", heapAround(0.2) / 2 ** 20, { unit: " MB" });
  show("its growth by the end", 100 * (heapAround(1) / heapAround(0.2) - 1), {
    atMost: 5,
    unit: "%",
  });
}
