// From a seed, a server and a load whose right verdict is known.
import { Dice } from "./dice.js";
import { LEAK_SHAPES, newMemory, newTool } from "./models.js";

const sum = (values) => values.reduce((a, b) => a + b, 0);

export function worldOf(seed) {
  const dice = new Dice(seed);
  const command = dice.chance(0.1) ? "capacity" : dice.pick("run", "soak");
  const world = {
    ...{ seed, command, protocol: dice.pick("2026-07-28", "2025-11-25") },
    errorShare: dice.pick(0, dice.between(0.0002, command === "capacity" ? 0.005 : 0.002)),
    coldStart: dice.pick(undefined, { calls: dice.whole(1, 10), extraMs: dice.scale(100, 3000) }),
  };
  if (command === "capacity") return { ...world, ...searched(dice) };
  const loaded = { ...world, ...underLoad(dice, command) };
  return dice.chance(0.5) ? withFault(dice, loaded) : loaded;
}

/** A server as a search meets it, and users who pause after each call. */
export function usersWorldOf(seed) {
  const dice = new Dice(seed);
  return {
    ...{ seed, command: "capacity", protocol: dice.pick("2026-07-28", "2025-11-25") },
    errorShare: dice.pick(0, dice.between(0.0002, 0.005)),
    coldStart: dice.pick(undefined, { calls: dice.whole(1, 10), extraMs: dice.scale(100, 3000) }),
    ...searched(dice, () => Math.ceil(dice.scale(500, 10_000))),
    options: { by: "users" },
  };
}

const mayPause = (dice, mostMs) => () => dice.pick(0, Math.ceil(dice.scale(200, mostMs)));

/** One flow of all the tools or a flow for each, with or without pauses. */
function workOf(dice, toolOf, pauseOf) {
  const tools = Object.fromEntries(
    Array.from({ length: dice.whole(1, 5) }, (_, nth) => [`tool${nth}`, toolOf()]),
  );
  const names = Object.keys(tools);
  const pauseMs = pauseOf();
  const pause = pauseMs ? [{ think: `${pauseMs}ms..${2 * pauseMs}ms` }] : [];
  const groups = dice.pick(
    [names],
    names.map((name) => [name]),
  );
  const flows = groups.map((group) => ({
    name: group.join("-"),
    steps: group.flatMap((tool) => [{ tool }, ...pause]),
  }));
  const callsPerFlow = names.length / groups.length;
  const meanMs = sum(Object.values(tools).map((tool) => tool.meanMs)) / names.length;
  return { tools, groups, flows, pauseMs, callsPerFlow, meanMs };
}

function underLoad(dice, command) {
  const isSoak = command === "soak";
  const durationMs = Math.round(isSoak ? dice.scale(120e3, 3600e3) : dice.scale(10e3, 300e3));
  const mostMs = Math.min(35_000, 4 * durationMs);
  const work = workOf(
    dice,
    () => newTool(dice, dice.scale(5, 800), { mostMs }),
    mayPause(dice, durationMs / 60),
  );
  const { tools, flows, pauseMs, callsPerFlow, meanMs } = work;
  const count = Object.keys(tools).length;
  const callsPerSecond = (count * (isSoak ? 3000 : 700) * 1000) / durationMs;
  const cycleMs = meanMs + 1.5 * pauseMs;
  const isOpen = dice.chance(0.5) || (callsPerSecond * cycleMs) / 1000 < 0.5;
  const load = isOpen
    ? {
        rate: callsPerSecond / callsPerFlow,
        clients: dice.whole(1, 50),
        arrivals: dice.pick("even", "poisson"),
      }
    : { rate: undefined, clients: Math.min(400, Math.ceil((callsPerSecond * cycleMs) / 1000)) };
  const guard = dice.pick("none", "pool", isOpen ? "limiter" : "none");
  const busyWorkers = (callsPerSecond * meanMs) / 1000;
  const slowestMs = Math.max(...Object.values(tools).map(({ p99Ms }) => p99Ms));
  return {
    ...{ tools, flows, durationMs, callsPerSecond, isOpen },
    // A closed loop tries again at once, so quick refusals would make millions of calls.
    refusalMs: isOpen ? 1 : Math.min(900, cycleMs),
    load: { ...load, duration: `${durationMs}ms` },
    assert: dice.pick([], [`p95 < ${Math.ceil(3 * slowestMs + 3500)}ms`]),
    workers: guard === "pool" ? Math.ceil(2 * busyWorkers + 12) : undefined,
    limiter: guard === "limiter" ? newLimiter(dice, 2 * callsPerSecond + 15) : undefined,
    memory: isSoak ? newMemory(dice, durationMs) : undefined,
  };
}

const newLimiter = (dice, perSecond) => ({
  ...{ kind: dice.pick("fixed", "sliding", "bucket"), perSecond },
  ...{ windowMs: dice.pick(1000, 10_000, 60_000), phaseMs: dice.between(0, 60_000) },
  code: dice.pick(429, 429, 503, -32000),
});

/** Each is at least twice what the manual says will fail. */
const FAULTS = {
  "clients hang"(dice, { load, durationMs }) {
    const hung = dice.whole(Math.ceil(0.05 * load.clients), load.clients);
    const [pingsToo, fromMs] = [dice.chance(0.5), dice.between(0, 0.5) * durationMs];
    const touches = (tool, client) => (tool || pingsToo) && client % load.clients < hung;
    return { fromMs, touches };
  },
  "a step hangs or dies"(dice, { tools, durationMs }) {
    const name = dice.pick(...Object.keys(tools));
    const fromMs = dice.between(0, 0.95) * durationMs;
    const toMs = dice.pick(Infinity, fromMs + dice.between(60_000, 90_000));
    return { fromMs, toMs, how: dice.pick("hangs", "refuses"), touches: (tool) => tool === name };
  },
  "the server dies"(dice, { durationMs, memory }) {
    const share = dice.pick(dice.next(), 1 - dice.scale(0.002, 0.05), memory ? 1.01 : dice.next());
    const how = dice.pick("exits", "refuses", "hangs");
    return { fromMs: share * durationMs, how, isGone: true, touches: () => how !== "exits" };
  },
  "the server restarts"(dice, { durationMs }) {
    const fromMs = dice.between(0, 0.99) * durationMs;
    return { fromMs, toMs: fromMs + dice.scale(10, 5000), how: "exits" };
  },
  "the server freezes"(dice, { durationMs }) {
    const fromMs = dice.between(0, 0.9) * durationMs;
    return {
      fromMs,
      toMs: fromMs + dice.between(60_000, 70_000),
      how: "freezes",
      touches: () => true,
    };
  },
  "our own stall"(dice, { durationMs }) {
    const fromMs = dice.between(0, 0.95) * durationMs;
    return { kind: "own stall", fromMs, toMs: fromMs + dice.scale(200, 90_000) };
  },
  "a step misses its threshold"(dice, { tools }) {
    const tool = dice.pick(...Object.keys(tools));
    // Twice the limit must still come before the timeout.
    const limitMs = Math.min(29_000, Math.ceil(1.5 * tools[tool].p99Ms + 3500));
    const scope = Object.keys(tools).length > 1 ? `{step:${tool}}` : "";
    const slows = (ms, _atMs, luck) => (luck.chance(0.1) ? 2 * limitMs : ms);
    return { fromMs: 0, tool, slows, assert: [`p95${scope} < ${limitMs}ms`] };
  },
};

const SOAK_FAULTS = {
  "a step drifts"(dice, { tools, durationMs }) {
    const tool = dice.pick(...Object.keys(tools));
    const isTail = dice.chance(0.4);
    const fromMs = dice.between(0.3, 0.9) * durationMs;
    const isSudden = dice.chance(0.5);
    // A climb is judged by where it has got to a little before the end.
    const reached = (atMs) =>
      Math.min(
        1,
        Math.max(
          0,
          isSudden ? Math.sign(atMs - fromMs) : (atMs - fromMs) / (0.95 * durationMs - fromMs),
        ),
      );
    const slows = (ms, atMs, luck) =>
      ms +
      reached(atMs) * (isTail ? (luck.chance(0.1) ? 3 * tools[tool].p99Ms + 40 : 0) : 0.5 * ms + 4);
    return {
      fromMs,
      tool,
      slows,
      detail: `${isTail ? "tail" : "median"}, ${isSudden ? "sudden" : "gradual"}`,
    };
  },
  "memory leaks"(dice, { memory, durationMs }) {
    const detail = dice.pick(...Object.keys(LEAK_SHAPES));
    const fromMs = dice.between(0.3, 0.9) * durationMs;
    const bytes = dice.pick(2, dice.scale(2, 30)) * memory.limitBytes;
    const time = (atMs) => Math.min(1, Math.max(0, (atMs - fromMs) / (0.95 * durationMs - fromMs)));
    return { fromMs, detail, leaked: (atMs) => bytes * LEAK_SHAPES[detail](time(atMs)) };
  },
};

function withFault(dice, world) {
  const kinds = world.memory && dice.chance(0.6) ? SOAK_FAULTS : FAULTS;
  const name = dice.pick(...Object.keys(kinds));
  const fault = { name, ...kinds[name](dice, world) };
  return { ...world, fault, assert: fault.assert ?? world.assert };
}

/** A pool or a limiter is the limit, far below what the generator can offer. */
function searched(dice, pauseOf = mayPause(dice, 4000)) {
  const limits = { mostMs: 400, mostSpread: 0.7 };
  const work = workOf(dice, () => newTool(dice, dice.scale(10, 100), limits), pauseOf);
  const callsPerSecond = work.callsPerFlow * dice.scale(8, 40);
  const guard = dice.chance(0.5)
    ? { workers: Math.ceil((callsPerSecond * work.meanMs) / 1000) }
    : { limiter: newLimiter(dice, callsPerSecond) };
  return { ...work, ...guard, load: {}, assert: [] };
}
