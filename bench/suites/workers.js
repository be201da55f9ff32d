import { ECHO, ours } from "../contenders.js";
import { interleave, median, ROUNDS, ratio, show, WARMUP_S } from "../harness.js";

export const title = "Worker threads, in calls per CPU-second";

export async function measure(origin) {
  // Each thread compiles its own code, and here they share one core to do it on.
  const on = (workers) => () =>
    ours(
      ...ECHO,
      `${origin}/json`,
      "--workers",
      `${workers}`,
      "--warmup",
      `${workers * WARMUP_S}s`,
    );
  const { one, two } = await interleave({ one: on(1), two: on(2) }, Math.min(ROUNDS, 5));
  show("two workers", median(two));
  show("two workers against one", ratio(two, one), { atLeast: 0.85, unit: "x" });
}
