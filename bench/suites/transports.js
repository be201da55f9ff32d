import { FIGURES, formatRatio, typical } from "../../dist/compare/figures.js";
import { mcpSoak, ROUNDS, startTarget } from "../harness.js";

export const title =
  "Legacy SSE against Streamable HTTP, on the official SDK at revision 2025-11-25";

const WORKLOADS = {
  "echo, 200 calls a second": "--tool echo -R 200",
  "three progress events, 200 calls a second":
    '--tool progress --args {"steps":3,"intervalMs":20} -R 200',
  "echo, as fast as 10 clients can": "--tool echo",
};
const SHARED = `--protocol 2025-11-25 -c 10 --warmup 1s -d 2s --rounds ${2 * Math.ceil(ROUNDS / 2)}`;

export async function measure() {
  const server = await startTarget("targets/sdk.js");
  const urls = [`${server.origin}/mcp`, `${server.origin}/sse`];
  try {
    for (const [name, flags] of Object.entries(WORKLOADS)) {
      const result = await mcpSoak("compare", ...urls, ...`${flags} ${SHARED}`.split(" "));
      console.log(`\n  ${name}: ${result.summary}\n`);
      console.log("| Figure | Streamable HTTP | Legacy SSE | Ratio | 95% interval | Clear |");
      console.log("| --- | --: | --: | --: | --: | --- |");
      for (const { metric, ratio, low, high, significant } of result.differences) {
        const { name, format } = FIGURES[metric];
        const cells = [
          name,
          ...result.rounds.map((samples) => format(typical(samples, metric))),
          formatRatio(ratio),
          [low, high].map(formatRatio).join(" to "),
          significant ? "yes" : "no",
        ];
        console.log(`| ${cells.join(" | ")} |`);
      }
    }
  } finally {
    server.stop();
  }
}
