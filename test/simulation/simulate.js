// Runs the real engine, recorder and judges in a world, on the virtual clock.
import { fileURLToPath } from "node:url";
import { capacityPlan } from "../../dist/commands/capacity.js";
import { runPlan } from "../../dist/commands/run.js";
import { Call } from "../../dist/mcp/call.js";
import { toPlan } from "../../dist/scenario/scenario.js";
import { Clock } from "./clock.js";
import { Dice } from "./dice.js";
import { Server } from "./server.js";
import { wire } from "./transport.js";

const module = fileURLToPath(new URL("transport.js", import.meta.url));

// A channel in memory has no HTTP status, so these error codes stand for one.
const KINDS = { 429: "rate-limited", 503: "http" };
const { settle } = Call.prototype;
Call.prototype.settle = function (failure, atMs) {
  const kind = KINDS[failure?.code];
  settle.call(this, kind ? { ...failure, kind, status: failure.code } : failure, atMs);
};

function memorySource({ memory, fault }, server) {
  const read = async () => {
    if (server.fault?.isGone || server.fault?.how === "exits") {
      server.touched++;
      throw new Error("connection refused");
    }
    const leaked = fault?.leaked?.(server.elapsedMs) ?? 0;
    if (leaked > 0) server.touched++;
    const values = new Map([["memory", memory.bytesAt(server.elapsedMs) + leaked]]);
    return { process: `${server.generation}`, isNew: true, values };
  };
  return { label: "the simulated server", required: [], read };
}

/** The product's result, and how much of the planted fault the world saw take effect. */
export async function simulate(world) {
  const { seed, command, protocol, flows, load, assert, memory, options = {} } = world;
  const scenario = { target: { module, protocol }, flows, load: { ...load, seed }, assert };
  const plan = toPlan(scenario, undefined, ".", command === "soak");
  // A soak's own defaults are a rate, and clients that come and go.
  Object.assign(plan.load, "rate" in load && { rate: load.rate, sessionFlows: load.sessionFlows });
  if (world.sources) plan.watch ??= { serverMetrics: [], gauges: [], pids: [] };
  const clock = new Clock();
  const server = new (world.Server ?? Server)(world, clock);
  const [{ random }, jitter] = [Math, new Dice(seed + 3)];
  wire.server = server;
  Math.random = () => jitter.next();
  try {
    const sources = memory ? [memorySource(world, server)] : (world.sources?.(server) ?? []);
    const job =
      command === "capacity"
        ? capacityPlan(() => plan, options, undefined, { sources })
        : runPlan(plan, {}, { sources });
    return { result: await clock.run(job), touched: server.touched };
  } finally {
    Math.random = random;
    clock.restore();
  }
}
