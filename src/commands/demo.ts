import type { CheckId } from "../checks/all.ts";
import type { Verdict } from "../core/finding.ts";
import { startServerProcess } from "../demo/process.ts";
import { type Faults, startRelay } from "../demo/relay.ts";
import type { Result } from "../result/result.ts";
import type { Scenario } from "../scenario/scenario.ts";
import { check } from "./check.ts";
import { compare } from "./compare.ts";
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
    yield benchmark(`${server.origin}/mcp`, controls);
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
    yield comparison(server.origin, controls);
  } finally {
    server.stop();
    twin.stop();
  }
}

const ARGS = { steps: 3, intervalMs: 20 };
const CALL = `--tool progress --args '${JSON.stringify(ARGS)}' -R 200`;

const scenario = (url: string, load: { warmup: string; duration: string }): Scenario => ({
  target: { url },
  tool: "progress",
  args: ARGS,
  load: { rate: 200, ...load },
});

const benchmark = (url: string, controls: Controls): Stop => ({
  title: "A benchmark",
  command: `mcp-soak run ${url} ${CALL} --warmup 1s -d 3s`,
  expected: "pass",
  perform: () => run(scenario(url, { warmup: "1s", duration: "3s" }), controls),
});

function comparison(origin: string, controls: Controls): Stop {
  const urls = [`${origin}/mcp`, `${origin}/sse`];
  const sides = urls.map((url) => {
    const side = scenario(url, { warmup: "300ms", duration: "1s" });
    // The same revision on both sides, so that only the transport differs.
    return { ...side, target: { url, protocol: "2025-11-25" as const } };
  });
  return {
    title: "Legacy SSE against Streamable HTTP",
    command: `mcp-soak compare ${urls.join(" ")} --protocol 2025-11-25 ${CALL} --warmup 300ms -d 1s`,
    expected: "pass",
    perform: () => compare(sides, controls),
  };
}
