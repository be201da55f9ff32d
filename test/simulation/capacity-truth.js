// What a world can take, worked out with none of the product's code.
import { Dice } from "./dice.js";
import { limiterOf, serviceMs } from "./models.js";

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

/** The most users of whose calls 99% take under a second, and under 1% fail. */
export function trueUsers(world) {
  const { limiter, workers, meanMs, pauseMs } = world;
  const callsPerSecond = limiter?.perSecond ?? (1000 * workers) / meanMs;
  let [low, high] = [0, Math.ceil((callsPerSecond * (1.5 * pauseMs + 1000)) / 1000)];
  while (holdsUsers(world, high)) [low, high] = [high, 2 * high];
  while (high - low > Math.max(1, 0.01 * high)) {
    const users = Math.floor((low + high) / 2);
    if (holdsUsers(world, users)) low = users;
    else high = users;
  }
  return low;
}

/** Calls count once a limiter's allowance is spent, and until there are enough of them and of its minutes. */
const COUNTED = { fromMs: 120_000, leastMs: 180_000, leastCalls: 20_000 };

/** Each user calls, waits for the reply and pauses. A failure ends the flow, but not its pauses. */
function holdsUsers({ seed, tools, groups, pauseMs, workers, limiter, errorShare }, users) {
  const dice = new Dice(seed + 2);
  const admits = limiterOf(limiter);
  // A full bucket would hide a small excess for longer than any of this lasts.
  while (limiter?.kind === "bucket" && admits(0));
  const freeMs = Array(workers ?? 0).fill(0);
  // Spread over one mean flow: any other span sends users through its steps in waves, which die slowly.
  const firstMs = () => dice.between(0, 1.5 * pauseMs * groups[0].length);
  const due = Array.from({ length: users }, () => ({ atMs: firstMs(), names: [] }));
  due.sort((a, b) => b.atMs - a.atMs);
  let [calls, slow, failed] = [0, 0, 0];
  while (due.at(-1).atMs < COUNTED.fromMs + COUNTED.leastMs || calls < COUNTED.leastCalls) {
    const { atMs, names } = due.pop();
    const [name, ...rest] = names.length > 0 ? names : dice.pick(...groups);
    const isRefused = !admits(atMs);
    const isServed = !isRefused && !dice.chance(errorShare);
    let endMs = atMs + (isServed ? serviceMs(tools[name], dice) : 0);
    if (isServed && workers) {
      const worker = freeMs.indexOf(Math.min(...freeMs));
      endMs += Math.max(0, freeMs[worker] - atMs);
      freeMs[worker] = endMs;
    }
    if (atMs >= COUNTED.fromMs) {
      calls++;
      if (!isServed) failed++;
      if (endMs - atMs >= 1000) slow++;
    }
    const next = { atMs: endMs, names: isServed ? rest : [] };
    for (let pauses = isServed ? 1 : 1 + rest.length; pauses > 0; pauses--)
      next.atMs += pauseMs * dice.between(1, 2);
    due.splice(due.findLastIndex((one) => one.atMs > next.atMs) + 1, 0, next);
  }
  return slow < 0.01 * calls && failed < 0.01 * calls;
}
