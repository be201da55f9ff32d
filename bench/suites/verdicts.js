import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { mcpSoak, show, startTarget } from "../harness.js";

export const title = "compare and capacity, live, where the right answer is known";
export const isLong = true;

const SELF_TRIALS = Number(process.env.BENCH_TRIALS ?? 20);
const PLANTED_TRIALS = Math.ceil(SELF_TRIALS / 4);
const QUICK_ROUNDS = "--tool echo -R 100 -d 400ms --warmup 100ms".split(" ");

async function trials(count, trial) {
  const results = [];
  while (results.length < count) results.push(await trial());
  return results;
}

/** Four workers of 100 ms, and users who pause for 2 s: about 40/s × (2 s + the second that they may wait). */
export async function usersAtAPool(origin) {
  const folder = mkdtempSync(join(tmpdir(), "mcp-soak-bench-"));
  const file = join(folder, "users.json");
  const flows = [{ steps: [{ tool: "echo" }, { think: "1s..3s" }] }];
  writeFileSync(file, JSON.stringify({ target: `${origin}/4/100`, flows, assert: ["p99 < 1s"] }));
  try {
    const { users } = (await mcpSoak("capacity", file, "--by", "users", "-d", "3s")).capacity;
    for (const [share, verdict] of [
      [1, "pass"],
      [1.25, "fail"],
    ]) {
      const clients = String(Math.round(share * users));
      const run = await mcpSoak("run", file, "-c", clients, "-d", "30s", "--warmup", "3s");
      const label = `${share} × ${users} users: p99 ${Math.round(run.latencyMs.p99)} ms, a ${verdict}`;
      show(label, Number(run.verdict === verdict), { atLeast: 1 });
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
}

export async function measure() {
  const { origin, stop } = await startTarget("targets/workers.js");
  const compare = (...paths) =>
    mcpSoak("compare", ...paths.map((one) => origin + one), ...QUICK_ROUNDS);
  try {
    const same = await trials(SELF_TRIALS, () => compare("/50/10", "/50/10"));
    const alarms = same.filter(({ differences }) => differences.some((one) => one.significant));
    // At a true rate of one in twenty, chance passes this bound in under 2% of benchmarks.
    const atMost = Math.ceil(SELF_TRIALS / 20 + 2 * Math.sqrt(SELF_TRIALS / 20));
    show(`a server against itself: claims in ${SELF_TRIALS}`, alarms.length, { atMost });

    // A service time this long keeps the half millisecond of transit from diluting the ratio.
    const planted = await trials(PLANTED_TRIALS, () => compare("/50/200", "/50/240"));
    const medians = planted.map(({ differences }) =>
      differences.find(({ metric }) => metric === "latencyMs.p50"),
    );
    const count = (holds) => medians.filter(holds).length;
    show(
      `20% slower: found in ${PLANTED_TRIALS}`,
      count((one) => one.significant),
      { atLeast: PLANTED_TRIALS },
    );
    show(
      "  the interval reaches 1.20, to two places",
      count(({ low, high }) => low < 1.205 && high > 1.195),
      {
        atLeast: PLANTED_TRIALS - 1,
      },
    );

    for (const [workers, serviceMs] of [
      [2, 100],
      [4, 20],
      [10, 10],
    ]) {
      const known = (workers * 1000) / serviceMs;
      const url = `${origin}/${workers}/${serviceMs}`;
      const { capacity } = await mcpSoak("capacity", url, "--tool", "echo", "-d", "3s");
      const error = Math.abs(capacity.perSecond / known - 1);
      show(`capacity ${known}/s: found ${capacity.perSecond}/s, off by`, 100 * error, {
        atMost: 10,
        unit: "%",
      });
    }
    await usersAtAPool(origin);
  } finally {
    stop();
  }
}
