// From a seed, a load whose failures have a known cause, or none. Every world also has innocent suspects.
import { CauseServer } from "./cause-server.js";
import { Dice } from "./dice.js";
import { newTool } from "./models.js";

const http = (status) => ({ kind: "http", status });
const [CUT, LOST, HANG] = [
  { kind: "stream-cut" },
  { kind: "session-lost", status: 404 },
  { kind: "timeout" },
];
const ERRORS = [{ kind: "rpc-error" }, { kind: "tool-error" }, http(500)];
const ANY = [...ERRORS, http(502), http(503), CUT, HANG];

const between = (atMs, fromMs, forMs) => atMs >= fromMs && atMs < fromMs + forMs;

/** Each may bend the world so that it can happen, and says which requests fail, and how. */
export const CAUSES = {
  moment(dice, { durationMs }) {
    const [fromMs, forMs] = [dice.between(0.1, 0.9), dice.scale(0.03, 0.3)].map(
      (x) => x * durationMs,
    );
    const [how, share] = [
      dice.pick(...ERRORS, http(503), HANG),
      dice.pick(1, dice.between(0.5, 1)),
    ];
    return {
      call: (_, server) =>
        between(server.elapsedMs, fromMs, forMs) && server.dice.chance(share) && how,
    };
  },
  instance(dice, world) {
    world.instances = dice.whole(2, 6);
    world.load.clients = Math.max(world.load.clients, 2 * world.instances);
    const [how, share] = [dice.pick(...ERRORS), dice.between(0.2, 1)];
    return { call: ({ instance }, server) => instance === 1 && server.dice.chance(share) && how };
  },
  client(dice, world) {
    Object.assign(world, { isSticky: false });
    Object.assign(world.load, { sessionFlows: undefined, clients: dice.whole(3, 30) });
    const [how, number] = [dice.pick(...ERRORS), dice.whole(1, world.load.clients)];
    return { call: ({ session }) => session.number === number && how };
  },
  "request-size"(dice, world) {
    const limitBytes = dice.scale(2000, 8000);
    const texts = [0.2, 0.9, 1.3].map((share) => "x".repeat(share * limitBytes));
    world.args.text = `\${choice(${texts.join(", ")})}`;
    const how = dice.pick(http(413), http(400), CUT);
    return { call: ({ requestBytes }) => requestBytes > limitBytes && how };
  },
  "reply-size"(dice, world) {
    const limitBytes = Math.round(dice.scale(64e3, 10e6));
    world.args.bytes = `\${random(1, ${Math.round(limitBytes * dice.between(1.1, 3))})}`;
    const how = dice.pick(CUT, http(502), { ...CUT, bytes: limitBytes });
    return { call: ({ bytes }) => bytes > limitBytes && how };
  },
  duration(dice, world) {
    const limitMs = dice.scale(2000, 4000);
    world.tools.tool0 = { baseMs: limitMs / dice.between(1.3, 3), spread: 0.8, mostMs: 9000 };
    const how = { ...dice.pick(CUT, http(504)), afterMs: limitMs };
    return { call: ({ workMs }) => workMs > limitMs && how };
  },
  argument(dice, world) {
    world.args.page = dice.pick("${random(1, 100)}", "${choice(1, 10, 50, 100)}");
    const [how, least] = [dice.pick(...ERRORS), dice.whole(30, 90)];
    return { call: ({ args }) => args.page >= least && how };
  },
  quiet(dice, world) {
    const limitMs = dice.scale(2000, 30_000);
    Object.assign(world, { pauseMs: 0, durationMs: 60 * limitMs });
    const rate = (1000 * 20) / (limitMs / dice.between(1, 2.5));
    Object.assign(world.load, { clients: 20, rate: undefined, sessionFlows: undefined });
    world.pause = `${Math.round(0.1 * limitMs)}ms..${Math.round((20_000 / rate) * 3)}ms`;
    const [how, forMs] = dice.pick([LOST, Infinity], [http(502), 0.1 * limitMs], [CUT, Infinity]);
    return { call: ({ quietMs }) => between(quietMs, limitMs, forMs) && how };
  },
  cancellation(dice, world) {
    Object.assign(world.load, { cancel: `${dice.whole(2, 15)}%`, cancelAfter: "2ms" });
    return { call: ({ session }) => session.hasCancelled && LOST };
  },
  "token-renewal"(dice, world) {
    world.renewalMs = world.durationMs / dice.between(2.5, 6);
    world.load.clients = dice.whole(5, 20);
    return { call: ({ session }, { token }) => session.token !== token && LOST };
  },
  "shared-id"(dice, world) {
    // It keeps calls by id, so the second of two that overlap displaces the first.
    Object.assign(world, {
      pause: undefined,
      tools: { tool0: { baseMs: 2000 } },
      durationMs: 120e3,
    });
    world.load = { clients: dice.whole(4, 15), timeout: "10s", rate: 8 };
    const [busyUntilMs, how] = [new Map(), dice.pick(HANG, CUT, http(500))];
    return {
      call({ id, workMs }, { elapsedMs }) {
        const isTaken = busyUntilMs.get(id) > elapsedMs;
        busyUntilMs.set(id, elapsedMs + workMs);
        return isTaken && how;
      },
    };
  },
  streams(dice, world) {
    const slots = dice.whole(20, 250);
    Object.assign(world.load, { streams: slots + dice.whole(0, 20), timeout: "5s" });
    const how = dice.pick(HANG, http(503));
    const isFull = (_, { sessions }) => sessions.size >= slots && how;
    Object.assign(world, { durationMs: 20e3 });
    return { call: isFull, other: isFull };
  },
  "abandoned-sessions"(dice, world) {
    Object.assign(world.load, { sessionFlows: dice.whole(2, 5), abandon: "100%", clients: 10 });
    const [room, how] = [dice.whole(25, 50), dice.pick(http(503), http(500), ERRORS[0])];
    // No client ends its session, so each that was ever opened still takes room.
    return {
      other: ({ method, session }) => method === "initialize" && session.number > room && how,
    };
  },
};

/** Failures that share no trait, but for their moments. */
const DECOYS = {
  "none at all": (_, world) => void Object.assign(world.noise, { share: 0 }),
  "random errors": (dice, world) =>
    void Object.assign(world.noise, { share: dice.scale(0.002, 0.5) }),
  "one step fails"(dice) {
    const [how, share] = [dice.pick(...ANY), dice.pick(1, dice.next())];
    return { call: ({ tool }, server) => tool === "tool0" && server.dice.chance(share) && how };
  },
  "every nth call fails"(dice) {
    const [how, nth] = [dice.pick(...ERRORS), dice.pick(2, 3, 5, 7, 10, 20, 25, 50, 100)];
    return { call: (_, { calls }) => calls % nth === 0 && how };
  },
  "several outages"(dice, { durationMs }) {
    const [everyMs, how] = [durationMs / dice.between(2, 10), dice.pick(...ANY, LOST)];
    const forMs = everyMs * dice.scale(0.01, 0.3);
    const isDown = (_, { elapsedMs }) => between(elapsedMs % everyMs, everyMs / 2, forMs) && how;
    return { call: isDown, other: dice.pick(undefined, isDown), mayName: "moment" };
  },
  "the server dies"(dice, { durationMs }) {
    const [fromMs, how] = [dice.between(0.05, 0.95) * durationMs, dice.pick(...ANY)];
    const isDown = (_, { elapsedMs }) => elapsedMs > fromMs && how;
    return { call: isDown, other: dice.pick(undefined, isDown), mayName: "moment" };
  },
};

/** Two in three have a planted cause. */
export function causeWorldOf(seed) {
  const dice = new Dice(seed);
  const [durationMs, calls] = [dice.scale(30e3, 900e3), dice.scale(400, 1500)];
  const count = dice.whole(1, 3);
  const tool = () => newTool(dice, dice.scale(5, 300), { mostMs: 1500 });
  const clients = dice.whole(2, 30);
  const isOpen = dice.chance(0.5);
  const pauseMs = Math.round((durationMs * clients) / calls);
  const world = {
    ...{ seed, durationMs, Server: CauseServer, command: "run", protocol: "2025-11-25" },
    tools: Object.fromEntries(Array.from({ length: count }, (_, nth) => [`tool${nth}`, tool()])),
    pause: isOpen ? undefined : `${Math.round(pauseMs / 2)}ms..${Math.round(1.5 * pauseMs)}ms`,
    args: {
      ...(dice.chance(0.3) && { bytes: "${random(1, 500000)}" }),
      ...(dice.chance(0.3) && { n: "${counter}", text: "${text(2KB)}" }),
    },
    load: {
      ...{ clients, timeout: "10s" },
      ...(isOpen && { rate: (1000 * calls) / durationMs, arrivals: dice.pick("even", "poisson") }),
      ...(dice.chance(0.3) && { cancel: `${dice.whole(1, 10)}%` }),
      ...(dice.chance(0.3) && { sessionFlows: dice.whole(5, 30), abandon: dice.pick("0%", "50%") }),
    },
    ...{ instances: dice.pick(1, dice.whole(2, 5)), isSticky: dice.chance(0.5) },
    renewalMs: dice.pick(undefined, durationMs / dice.between(1.5, 20)),
    noise: { share: dice.pick(0, dice.scale(0.0005, 0.005)), failure: dice.pick(...ANY) },
    refusalMs: dice.between(1, 50),
  };
  const [names, isPlanted] = [Object.keys(CAUSES), seed % 3 > 0];
  const name = isPlanted
    ? names[Math.floor(seed / 3) % names.length]
    : dice.pick(...Object.keys(DECOYS));
  const cause = (isPlanted ? CAUSES : DECOYS)[name](dice, world);
  if (world.load.rate === undefined) world.load.arrivals = undefined;
  const flows = Object.keys(world.tools).map((tool) => ({
    name: tool,
    steps: [{ tool, args: world.args }, ...(world.pause ? [{ think: world.pause }] : [])],
  }));
  const load = JSON.parse(
    JSON.stringify({ ...world.load, duration: `${Math.round(world.durationMs)}ms` }),
  );
  return { ...world, name, isPlanted, cause, flows, load, assert: [] };
}
