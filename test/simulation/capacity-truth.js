// What a world can take, worked out with none of the product's code.
import { Dice } from "./dice.js";
import { serviceMs } from "./models.js";

const CALLS = 8000;

/** The highest rate of flows at which 99% of the calls take under a second. */
export function trueCapacity(world) {
  const { limiter, workers, callsPerFlow, meanMs } = world;
  if (limiter) return limiter.perSecond / callsPerFlow;
  let [low, high] = [0, (1000 * workers) / meanMs / callsPerFlow];
  while (high - low > 0.01 * high) {
    const rate = (low + high) / 2;
    if (slowShare(world, rate) < 0.01) low = rate;
    else high = rate;
  }
  return low;
}

/** Takes the calls in the order that they arrive, and gives each the worker that is free first. */
function slowShare({ seed, tools, groups, pauseMs, workers, callsPerFlow }, rate) {
  const dice = new Dice(seed + 2);
  const freeMs = Array(workers).fill(0);
  const later = [];
  let [slow, flows] = [0, 0];
  for (let calls = 0; calls < CALLS * callsPerFlow; calls++) {
    const nextFlowMs = (1000 * flows) / rate;
    const isNew = !(later.at(-1)?.atMs < nextFlowMs);
    if (isNew) flows++;
    const { atMs, names } = isNew ? { atMs: nextFlowMs, names: dice.pick(...groups) } : later.pop();
    const worker = freeMs.indexOf(Math.min(...freeMs));
    const endMs = Math.max(atMs, freeMs[worker]) + serviceMs(tools[names[0]], dice);
    freeMs[worker] = endMs;
    if (endMs - atMs >= 1000) slow++;
    if (names.length === 1) continue;
    const next = { atMs: endMs + pauseMs * dice.between(1, 2), names: names.slice(1) };
    later.splice(later.findLastIndex((one) => one.atMs > next.atMs) + 1, 0, next);
  }
  return slow / (CALLS * callsPerFlow);
}
