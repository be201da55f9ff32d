import { startServerProcess } from "./process.ts";
import { type Faults, startRelay } from "./relay.ts";

interface Stop {
  title: string;
  argv: string[];
  /** A fault is planted, and meant to be caught. */
  hasFault: boolean;
}

const CALL = `--tool progress --args {"steps":3,"intervalMs":20} -R 100`;

const PLANTED: { title: string; flags: string; faults?: Faults; backends?: number }[] = [
  { title: "A relay that buffers", flags: "--only buffering", faults: { buffers: true } },
  {
    title: "A relay that cuts a stream after 2 s of silence",
    flags: "--only idle-stream --hold 3s",
    faults: { idleMs: 2000 },
  },
  { title: "Two servers behind round robin", flags: "--only instances", backends: 2 },
];

/** The stops of `mcp-soak demo`, on built-in servers that live as long as the iteration. */
export async function* tour(reportFile: string): AsyncGenerator<Stop> {
  const [server, twin] = await Promise.all([startServerProcess(), startServerProcess()]);
  const { origin } = server;
  try {
    const benchmark = `run ${origin}/mcp ${CALL} --warmup 500ms -d 2s`;
    yield { title: "A benchmark", argv: benchmark.split(" "), hasFault: false };
    for (const { title, flags, faults, backends = 1 } of PLANTED) {
      const relay = await startRelay([origin, twin.origin].slice(0, backends), faults);
      try {
        yield { title, argv: `check ${relay.origin}/mcp ${flags}`.split(" "), hasFault: true };
      } finally {
        relay.stop();
      }
    }
    // The same revision on both sides, so that only the transport differs.
    const comparison = `compare ${origin}/mcp ${origin}/sse --protocol 2025-11-25 ${CALL} --rounds 4 -d 500ms`;
    const argv = [...comparison.split(" "), "-o", reportFile];
    yield { title: "Legacy SSE against Streamable HTTP", argv, hasFault: false };
  } finally {
    server.stop();
    twin.stop();
  }
}
