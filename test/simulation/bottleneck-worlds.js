// From a seed, a server of which one thing is the limit, and gauges of that and of much else.
import { Dice } from "./dice.js";
import { poolOf } from "./interference-worlds.js";
import { newTool } from "./models.js";

/** The gauges that may rightly be named. Nothing shows a lock. */
const LIMITS = {
  "one thread": ["busiest thread", "event-loop lag"],
  "all cores": ["CPU"],
  "a pool that counts what is taken": ["pool_in_use"],
  "a pool that counts what is free": ["pool_idle"],
  "a lock": [],
};
const CORES = 4;

export const namedIn = ({ saturated = [] }) => saturated.map(({ name }) => name);

export function worldOf(seed) {
  const dice = new Dice(seed);
  const limit = dice.pick(...Object.keys(LIMITS));
  const slots = { "one thread": 1, "all cores": CORES, "a lock": 1 }[limit] ?? dice.whole(2, 20);
  const perSecond = dice.scale(20, 50);
  const tool = newTool(dice, 100, { mostMs: 600, mostSpread: 0.6 });
  // Slow tools would miss a search's threshold long before they filled the pool.
  const scale = Math.min(200, (1000 * slots) / perSecond) / tool.meanMs;
  const capacity = (1000 * slots) / (scale * tool.meanMs);
  const kind = dice.pick("search", "ramp", "overload", "overload", "ramp", "healthy");
  const steady = (share) => ({ rate: share * capacity, duration: "20s", arrivals: "poisson" });
  const load = {
    search: { duration: "3s" },
    ramp: { rate: 0.2 * capacity, stages: [`30s:${Math.ceil(1.8 * capacity)}`] },
    overload: steady(dice.between(1.3, 2)),
    healthy: steady(dice.between(0.1, 0.5)),
  }[kind];

  const waitMs = poolOf(slots);
  let jobs = [];
  let calls = 0;
  const serve = (_tool, usualMs, answer, { elapsedMs: atMs }) => {
    const ms = scale * usualMs;
    const fromMs = atMs + waitMs(atMs, ms);
    jobs.push({ fromMs, toMs: fromMs + ms });
    calls++;
    answer(fromMs + ms - atMs);
  };
  const [cpuShare, sparePool, cacheSize] = [
    dice.between(0.05, 0.6),
    dice.whole(1, 5),
    dice.whole(5, 100),
  ];
  let lastMs = 0;
  const read = async ({ elapsedMs: nowMs, sessions }) => {
    const overlapMs = ({ fromMs, toMs }) =>
      Math.max(0, Math.min(toMs, nowMs) - Math.max(fromMs, lastMs));
    const used = jobs.reduce((ms, job) => ms + overlapMs(job), 0) / (slots * (nowMs - lastMs)) || 0;
    jobs = jobs.filter(({ toMs }) => toMs > nowMs);
    lastMs = nowMs;
    const taken = jobs.filter(({ fromMs }) => fromMs <= nowMs).length;
    const noisy = (share) => Math.min(1, share * dice.between(0.95, 1.05));
    const thread = noisy(limit === "one thread" ? used : cpuShare * used);
    const lagMs = limit === "one thread" ? 1000 * (jobs.length / capacity) : 0;
    const values = new Map([
      ["CPU", limit === "all cores" ? CORES * noisy(used) : 1.2 * thread],
      ["busiest thread", thread],
      ["event-loop lag", lagMs + dice.scale(10, dice.pick(20, 20, 20, 200))],
      // The user's gauges that are not at fault: a constant, sessions, a counter, a queue, a cache and a spare pool.
      ["pool_size", slots],
      ["sessions", sessions],
      ["calls_total", calls],
      ["calls_waiting", jobs.length - taken],
      ["cache_entries", Math.min(cacheSize, 10 * calls)],
      ["other_in_use", Math.floor(dice.next() * dice.next() * used * (sparePool + 1))],
      ...LIMITS[limit].flatMap((name) =>
        /^pool/.test(name) ? [[name, name === "pool_idle" ? slots - taken : taken]] : [],
      ),
    ]);
    return {
      process: "0",
      isNew: true,
      values,
      limits: new Map([
        ["CPU", CORES],
        ["busiest thread", 1],
      ]),
    };
  };
  const required = [
    "sessions",
    "pool_size",
    "calls_total",
    "calls_waiting",
    "cache_entries",
    "other_in_use",
  ].concat(LIMITS[limit].filter((name) => /^pool/.test(name)));
  const right = kind === "healthy" ? [] : LIMITS[limit];
  return {
    ...{ seed, command: kind === "search" ? "capacity" : "run", protocol: "2025-11-25" },
    ...{
      errorShare: 0,
      tools: { work: tool },
      flows: [{ name: "work", steps: [{ tool: "work" }] }],
    },
    ...{ load, serve, assert: kind === "ramp" ? [] : ["p90 < 1s"] },
    sources: (server) => [{ label: "the simulated server", required, read: () => read(server) }],
    ...{ cause: right.length > 0 ? limit : undefined, right, detail: `${kind}, ${limit}` },
  };
}
