import { ECHO, k6, ours, unchecked } from "../contenders.js";
import { FEW_ROUNDS, interleave, isInstalled, median, ratio, show } from "../harness.js";

/** A rate that k6 can keep up on one core. */
const RATE = 4000;

export const title = "Against k6 doing the same work, in calls per CPU-second";

export async function measure(origin) {
  if (!isInstalled("k6")) return console.log("  k6 is not installed");
  for (const [kind, url] of Object.entries({ JSON: `${origin}/json`, SSE: `${origin}/events` })) {
    for (const rate of [undefined, RATE]) {
      const rounds = await interleave(
        {
          ours: () => ours(...ECHO, url, ...(rate ? ["-R", `${rate}`] : [])),
          theirs: () => k6(url, rate),
          ...(rate && { bare: () => unchecked(url, { rate }) }),
        },
        FEW_ROUNDS,
      );
      const label = `${kind}, ${rate ? `${rate} a second` : "closed loop"}`;
      show(`${label}: mcp-soak`, median(rounds.ours));
      show(`${label}: k6`, median(rounds.theirs));
      // At a low rate most of the cost is in waking up, for a bare socket too, so there is no floor.
      const floor = rate ? {} : { atLeast: 5 };
      show(`${label}: against k6`, ratio(rounds.ours, rounds.theirs), { ...floor, unit: "x" });
      if (rate)
        show("  a bare socket, checking nothing, against k6", ratio(rounds.bare, rounds.theirs), {
          unit: "x",
        });
    }
  }
}
