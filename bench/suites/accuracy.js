import { ECHO } from "../contenders.js";
import { interleave, mcpSoak, median, script, show } from "../harness.js";

export const title = "200 calls a second against a service time of 2 ms";

export async function measure(origin) {
  const url = `${origin}/timed`;
  const { bare, ours } = await interleave(
    {
      bare: () => script("peers/bare-socket.js", { url, rate: 200, measuredS: 5 }),
      ours: () => mcpSoak("run", url, ...ECHO, "-R", "200", "-d", "5s"),
    },
    3,
  );
  show("p50 on a bare socket", median(bare.map(({ p50 }) => p50)), { unit: " ms" });
  const addedMs = ours.map(({ latencyMs }, round) => Math.abs(latencyMs.p50 - bare[round].p50));
  show("our p50 differs by", median(addedMs), { atMost: 0.3, unit: " ms" });
  const shares = ours.map(({ generator, durationMs }) => (100 * generator.cpuMs) / durationMs);
  show("share of a core that we use", median(shares), { atMost: 15, unit: "%" });
}
