import { resultIn } from "../simulation/made-to-order.js";
import { MB } from "../simulation/models.js";

const HOUR_MS = 3600e3;

/** Eight simulated hours in which `search` grows four times slower, `upload` is down for 20 minutes, and memory leaks. */
export const longSoak = (rate = 0.5) =>
  resultIn({
    command: "soak",
    load: { rate, duration: "8h" },
    tools: {
      ...{ search: { baseMs: 12, spread: 0.3, mostMs: 500 }, upload: 80 },
      export: { baseMs: 300, spread: 0.4, mostMs: 3000 },
    },
    memory: { bytesAt: (ms) => 200 * MB + 20 * MB * ((ms / 600e3) % 1) },
    fault: {
      ...{ fromMs: 3 * HOUR_MS, toMs: 3 * HOUR_MS + 20 * 60e3, how: "refuses" },
      touches: (tool) => tool === "upload",
      tool: "search",
      slows: (ms, atMs) => ms * (1 + (3 * atMs) / (8 * HOUR_MS)),
      leaked: (atMs) => (60 * MB * atMs) / HOUR_MS,
    },
  });
