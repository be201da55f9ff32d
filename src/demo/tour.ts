import { startServerProcess } from "./process.ts";
import { type Faults, startRelay } from "./relay.ts";

interface Stop {
  /** Of its report. */
  name: string;
  title: string;
  argv: string[];
  /** A fault is planted, and meant to be caught. */
  hasFault: boolean;
}

const CALL = `--tool progress --args {"steps":3,"intervalMs":20} -R 100`;

const PLANTED: { title: string; only: string; faults?: Faults; backends?: number }[] = [
  {
    title: "2. Why does progress come all at once? A relay buffers.",
    only: "buffering",
    faults: { buffers: true },
  },
  {
    title: "3. Why do streams drop? A relay cuts them after 2 s of silence.",
    only: "idle-stream --hold 3s",
    faults: { idleMs: 2000 },
  },
  {
    title: "4. Why are sessions lost? Two servers sit behind round robin.",
    only: "instances",
    backends: 2,
  },
];

/** The stops of `mcp-soak demo`, on built-in servers that live as long as the iteration. */
export async function* tour(): AsyncGenerator<Stop> {
  const [server, twin] = await Promise.all([startServerProcess(), startServerProcess()]);
  const { origin } = server;
  try {
    const benchmark = `run ${origin}/mcp ${CALL} --warmup 500ms -d 2s`;
    yield { name: "run", title: "1. How fast is it?", argv: benchmark.split(" "), hasFault: false };
    for (const { title, only, faults, backends = 1 } of PLANTED) {
      const relay = await startRelay([origin, twin.origin].slice(0, backends), faults);
      try {
        const argv = `check ${relay.origin}/mcp --only ${only}`.split(" ");
        yield { name: only.replace(/ .*/, ""), title, argv, hasFault: true };
      } finally {
        relay.stop();
      }
    }
    // The same revision on both sides, so that only the transport differs.
    const comparison = `compare ${origin}/mcp ${origin}/sse --protocol 2025-11-25 ${CALL} --rounds 4 -d 500ms`;
    const title = "5. Is legacy SSE slower than Streamable HTTP?";
    yield { name: "compare", title, argv: comparison.split(" "), hasFault: false };
  } finally {
    server.stop();
    twin.stop();
  }
}
