import { autocannon, ECHO, library, ours } from "../contenders.js";
import {
  FEW_ROUNDS,
  interleave,
  median,
  onTargetCore,
  pathOf,
  ratio,
  show,
  startTarget,
} from "../harness.js";

export const title = "Every feature, in calls per CPU-second";

const [KB, MB] = [1e3, 1e6];
/** For 5 MB replies. In a usual round, the few calls that span its start would sway the figure. */
const HEAVY = { flags: ["-c", "4", "-d", "8s"], peer: { clients: 4, measuredS: 8 } };
const OLDER = ["--protocol", "2025-11-25"];

export async function measure(origin) {
  const [tls, http2] = [
    await startTarget("targets/http.js", "tls"),
    await startTarget("targets/http2.js"),
  ];
  const json = `${origin}/json`;
  const stdio = ["--", ...onTargetCore(process.execPath, pathOf("targets/stdio.js"))];
  const message = "x".repeat(100 * KB);
  // Each is our flags, and autocannon's options where it can do the same.
  const cases = {
    "64 clients": [[json], { url: json }],
    "1 client": [[json, "-c", "1"], { url: json, clients: 1 }],
    "2,000 clients": [[json, "-c", "2000"], { url: json, clients: 2000 }],
    "20,000 a second": [[json, "-R", "20000"], { url: json, rate: 20_000 }],
    TLS: [[`${tls.origin}/json`, "-k"], { url: `${tls.origin}/json` }],
    "TLS, SSE in six writes": [[`${tls.origin}/trickle`, "-k"], { url: `${tls.origin}/trickle` }],
    "SSE in six writes": [[`${origin}/trickle`], { url: `${origin}/trickle`, isTargetBound: true }],
    "40 more response headers": [[`${origin}/headers`], { url: `${origin}/headers` }],
    "100 KB of arguments": [[json, "--args", JSON.stringify({ message })], { url: json, message }],
    "100 KB replies": [[`${origin}/large/${100 * KB}`], { url: `${origin}/large/${100 * KB}` }],
    "5 MB replies": [
      [`${origin}/large/${5 * MB}`, ...HEAVY.flags],
      { url: `${origin}/large/${5 * MB}`, ...HEAVY.peer },
    ],
    "100 KB of small objects": [
      [`${origin}/rows/${100 * KB}`],
      { url: `${origin}/rows/${100 * KB}` },
    ],
    "5 MB of small objects": [
      [`${origin}/rows/${5 * MB}`, ...HEAVY.flags],
      { url: `${origin}/rows/${5 * MB}`, ...HEAVY.peer },
    ],
    ...Object.fromEntries(
      [1, 10, 1000].map((count) => [
        `${count} progress events`,
        [[`${origin}/events/${count}`], { url: `${origin}/events/${count}` }],
      ]),
    ),
    "all calls failing": [[`${origin}/failing`], { url: `${origin}/failing`, allFail: true }],
    "2025 sessions": [[`${origin}/session`, ...OLDER]],
    "a session every 20 calls": [[`${origin}/session`, ...OLDER, "--session-flows", "20"]],
    gzip: [[`${origin}/gzip`]],
    "HTTP/2": [[http2.origin, "--http2"]],
    "stdio, 1 client": [["-c", "1", ...stdio]],
    "stdio, 2025 handshake": [[...OLDER, ...stdio]],
  };
  const rates = {};
  try {
    for (const [name, [flags, peer]] of Object.entries(cases)) {
      if (!name.match(process.env.BENCH_CASE ?? "")) continue;
      const rounds = await interleave(
        {
          ours: () => ours(...(flags.includes("--args") ? ["--tool", "echo"] : ECHO), ...flags),
          ...(peer && { theirs: () => autocannon(peer.url, peer) }),
        },
        FEW_ROUNDS,
      );
      rates[name] = median(rounds.ours);
      show(name, rates[name]);
      if (!peer) continue;
      const lead = ratio(rounds.ours, rounds.theirs);
      // autocannon sends each second's calls at once and then sleeps, which is less work than pacing them.
      if (peer.rate) show("  against autocannon's bursts", lead, { unit: "x" });
      // The target's core is the limit. A quicker reader only reads smaller pieces, and stays as busy.
      else if (peer.isTargetBound) show("  against autocannon", lead, { unit: "x" });
      else show("  against autocannon", lead, { atLeast: 1, unit: "x" });
    }
  } finally {
    for (const target of [tls, http2]) target.stop();
  }
  if (process.env.BENCH_CASE) return;
  const big = `${origin}/large/${5 * MB}`;
  show("5 MB replies through the library", await library(big, 4));
  show("time per byte, 5 MB over 100 KB", rates["100 KB replies"] / rates["5 MB replies"] / 50, {
    atMost: 1.5,
    unit: "x",
  });
  show(
    "  of small objects",
    rates["100 KB of small objects"] / rates["5 MB of small objects"] / 50,
    { atMost: 1.5, unit: "x" },
  );
  show(
    "time per event, 1,000 over 10",
    rates["10 progress events"] / rates["1000 progress events"] / 100,
    { atMost: 1.5, unit: "x" },
  );
  show("2,000 clients against 64", rates["2,000 clients"] / rates["64 clients"], { unit: "x" });
}
