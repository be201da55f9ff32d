// From a seed, steps that share a server, and the one that holds up the others, if any does.
import { Dice } from "./dice.js";
import { newTool } from "./models.js";

const sum = (values) => values.reduce((a, b) => a + b, 0);

/** First come, first served. Gives how long a job that comes at `atMs` waits for a slot. */
export function poolOf(slots) {
  const freeMs = Array(slots).fill(0);
  return (atMs, holdMs) => {
    const slot = freeMs.indexOf(Math.min(...freeMs));
    const waitMs = Math.max(0, freeMs[slot] - atMs);
    freeMs[slot] = atMs + waitMs + holdMs;
    return waitMs;
  };
}

const SHARING = {
  /** One thread, which every call needs to start and to finish, and which the culprit keeps throughout. */
  "blocks the loop"(culprit) {
    const waitMs = poolOf(1);
    return (tool, ms, answer, server) => {
      if (tool === culprit) return answer(waitMs(server.elapsedMs, ms) + ms);
      server.after(waitMs(server.elapsedMs, 0.1) + ms, () => answer(waitMs(server.elapsedMs, 0.1)));
    };
  },
  /** The culprit holds a slot for all of its time, and the pool's other users for a moment. */
  "holds the pool"(culprit, { slots, users }) {
    const waitMs = poolOf(slots);
    return (tool, ms, answer, { elapsedMs }) =>
      answer(ms + (users.includes(tool) ? waitMs(elapsedMs, tool === culprit ? ms : 1) : 0));
  },
};

/** What happens to all calls alike, and is no step's doing. */
const WEATHER = {
  calm: () => (ms) => ms,
  "slow spells"(dice, durationMs) {
    const [isOn, times] = [spells(dice, durationMs, 300, durationMs / 3), dice.scale(2, 10)];
    return (ms, atMs) => (isOn(atMs) ? times * ms + 20 : ms);
  },
  pauses(dice, durationMs) {
    const endOf = spells(dice, durationMs, 50, 1500);
    return (ms, atMs) => (endOf(atMs + ms) ?? atMs + ms) - atMs + (endOf(atMs) ? ms : 0);
  },
  "ever slower": (_, durationMs) => (ms, atMs) => ms + (3 * ms + 100) * (atMs / durationMs),
};

/** Gives the end of the spell that an instant is in. */
function spells(dice, durationMs, leastMs, mostMs) {
  const [lengthMs, apart] = [dice.scale(leastMs, mostMs), dice.scale(3, 20)];
  const all = [];
  for (let atMs = 0; atMs < durationMs; ) {
    const fromMs = atMs + dice.between(0, 2 * apart) * lengthMs;
    atMs = fromMs + dice.between(0.5, 1.5) * lengthMs;
    all.push([fromMs, atMs]);
  }
  return (atMs) => all.find(([fromMs, toMs]) => fromMs <= atMs && atMs < toMs)?.[1];
}

export const namedIn = ({ culprit, suspects = [] }) => (culprit ? [culprit] : suspects);

export function worldOf(seed) {
  const dice = new Dice(seed);
  const cause = dice.pick(undefined, undefined, ...Object.keys(SHARING));
  const count = dice.chance(0.1) ? dice.whole(9, 50) : dice.whole(2, 8);
  const names = Array.from({ length: count }, (_, nth) => `tool${nth}`);
  // In a healthy world the suspect is as slow, and harms nobody.
  const [suspect, quick, ...rest] = shuffled(dice, names);
  const limits = { mostMs: 3000, mostSpread: 0.7 };
  const tools = {
    [suspect]: newTool(dice, dice.scale(60, 400), { ...limits, mostMs: 800 }),
    [quick]: newTool(dice, dice.scale(2, 15), { ...limits, mostMs: 60 }),
    ...Object.fromEntries(rest.map((name) => [name, newTool(dice, dice.scale(2, 600), limits)])),
  };
  const length = dice.pick(1, 1, dice.whole(2, 5));
  const pauseMs = dice.pick(0, 0, Math.ceil(dice.scale(20, 500)));
  const pause = pauseMs ? [{ think: `${pauseMs}ms..${2 * pauseMs}ms` }] : [];
  const groups = names.flatMap((_, at) => (at % length ? [] : [names.slice(at, at + length)]));
  // Steps that always begin together cannot be told apart, so only healthy worlds have them.
  const isParallel = !cause && length > 1 && dice.chance(0.3);
  const flows = groups.map((group) => ({
    name: group.join("-"),
    steps:
      isParallel && group.length > 1
        ? [{ parallel: group.map((tool) => ({ tool })) }, ...pause]
        : group.flatMap((tool) => [{ tool }, ...pause]),
  }));

  const slots = cause === "holds the pool" ? dice.whole(2, 10) : 1;
  const isOpen = dice.chance(0.5);
  // The suspect keeps its thread or pool this busy, and every step is called as often.
  const busyShare = slots > 1 ? dice.between(0.7, 0.9) : dice.between(0.25, 0.7);
  const callsPerMs =
    ((isOpen ? 1 : dice.between(1, 2)) * busyShare * slots) / tools[suspect].meanMs;
  const roundMs = sum(Object.values(tools).map(({ meanMs }) => meanMs + 1.5 * pauseMs));
  const durationMs = Math.round(
    Math.max(10_000, (dice.scale(cause ? 100 : 20, 400) * Math.sqrt(slots)) / callsPerMs),
  );
  const load = isOpen
    ? {
        rate: 1000 * callsPerMs * groups.length,
        clients: dice.whole(1, 30),
        // Evenly spaced calls of one flow never meet.
        arrivals: groups.length > 2 ? dice.pick("even", "poisson") : "poisson",
      }
    : { rate: undefined, clients: Math.max(2 * slots + 2, Math.ceil(callsPerMs * roundMs)) };

  const weather = dice.pick(...Object.keys(WEATHER), ...(cause ? ["calm", "calm"] : []));
  const weathered = WEATHER[weather](dice, durationMs);
  const users = [suspect, quick, ...rest.filter(() => dice.chance(0.5))];
  const shared = SHARING[cause]?.(suspect, { slots, users }) ?? ((_, ms, answer) => answer(ms));
  return {
    ...{ seed, command: "run", protocol: "2025-11-25", errorShare: 0, assert: [], tools, flows },
    load: { ...load, duration: `${durationMs}ms` },
    serve(tool, ms, answer, server) {
      const atMs = server.elapsedMs;
      const late = (leftMs) => {
        const spentMs = server.elapsedMs - atMs;
        answer(weathered(spentMs + leftMs, atMs) - spentMs);
      };
      shared(tool, ms, late, server);
    },
    ...{ cause, right: cause ? [suspect] : [] },
    detail: `${isOpen ? "open" : "closed"}, ${count} steps by ${length}, ${weather}`,
  };
}

const shuffled = (dice, values) =>
  values
    .map((value) => [dice.next(), value])
    .sort(([a], [b]) => a - b)
    .map(([, value]) => value);
