import type { Verdict } from "../core/finding.ts";
import { startServerProcess } from "../demo/process.ts";
import { type Faults, startRelay } from "../demo/relay.ts";
import type { Result } from "../result/result.ts";
import type { CheckId } from "../scenario/check-plan.ts";
import { check } from "./check.ts";
import type { Controls } from "./progress.ts";
import { run } from "./run.ts";

export interface Stop {
  title: string;
  /** What a user would type to do the same. */
  command: string;
  /** A planted fault is meant to be caught. */
  expected: Verdict;
  perform(): Promise<Result>;
}

const PLANTED: { title: string; id: CheckId; faults?: Faults; backends?: number }[] = [
  { title: "A relay that buffers", id: "buffering", faults: { buffers: true } },
  {
    title: "A relay that cuts a stream after 2 s of silence",
    id: "idle-stream",
    faults: { idleMs: 2000 },
  },
  { title: "Two servers behind round robin", id: "instances", backends: 2 },
];

/** The tour's stops, on built-in servers that live as long as the iteration. */
export async function* demo(controls: Controls = {}): AsyncGenerator<Stop> {
  const [server, twin] = await Promise.all([startServerProcess(), startServerProcess()]);
  try {
    yield* benchmarks(server.origin, controls);
    for (const { title, id, faults, backends = 1 } of PLANTED) {
      const relay = await startRelay([server.origin, twin.origin].slice(0, backends), faults);
      const url = `${relay.origin}/mcp`;
      try {
        yield {
          title,
          command: `mcp-soak check ${url} --only ${id} --hold 3s`,
          expected: "fail",
          perform: () => check({ target: { url }, only: [id], hold: "3s" }, controls),
        };
      } finally {
        relay.stop();
      }
    }
  } finally {
    server.stop();
    twin.stop();
  }
}

function* benchmarks(origin: string, controls: Controls): Generator<Stop> {
  const args = { steps: 3, intervalMs: 20 };
  const load = { clients: 10, rate: 200, warmup: "1s", duration: "3s" };
  for (const [name, url] of Object.entries({
    "Streamable HTTP": `${origin}/mcp`,
    "legacy SSE": `${origin}/sse`,
  })) {
    yield {
      title: `A benchmark over ${name}`,
      command: `mcp-soak run ${url} --tool progress --args '${JSON.stringify(args)}' -R 200 --warmup 1s -d 3s`,
      expected: "pass",
      perform: () => run({ target: { url }, tool: "progress", args, load }, controls),
    };
  }
}
