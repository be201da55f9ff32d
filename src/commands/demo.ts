import { startServerProcess } from "../demo/process.ts";
import type { Result } from "../result/schema.ts";
import type { Controls } from "./progress.ts";
import { run } from "./run.ts";

export interface Stop {
  title: string;
  /** What a user would type to do the same. */
  command: string;
  perform(): Promise<Result>;
}

/** The tour's stops, on a built-in server that lives as long as the iteration. */
export async function* demo(controls: Controls = {}): AsyncGenerator<Stop> {
  const server = await startServerProcess();
  try {
    const args = { steps: 3, intervalMs: 20 };
    const load = { clients: 10, rate: 200, warmup: "1s", duration: "3s" };
    const targets = {
      "Streamable HTTP": `${server.origin}/mcp`,
      "legacy SSE": `${server.origin}/sse`,
    };
    for (const [name, url] of Object.entries(targets)) {
      yield {
        title: `A benchmark over ${name}`,
        command: `mcp-soak run ${url} --tool progress --args '${JSON.stringify(args)}' -R 200 --warmup 1s -d 3s`,
        perform: () => run({ target: { url }, tool: "progress", args, load }, controls),
      };
    }
  } finally {
    server.stop();
  }
}
