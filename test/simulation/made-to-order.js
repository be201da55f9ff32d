import { createRequire } from "node:module";

// Loaded by Node itself: an import by way of Vite takes real time, which the virtual clock would not wait for.
export const { simulate } = createRequire(import.meta.url)("./simulate.js");

/** The result in a world of one's own making. Each tool is a latency, or a model of one. */
export async function resultIn({ tools = { work: 5 }, flows, load = {}, ...world }) {
  const models = Object.entries(tools).map(([name, one]) => [
    name,
    one.baseMs ? one : { baseMs: one },
  ]);
  const { result } = await simulate({
    ...{ seed: 1, command: "run", protocol: "2025-11-25", errorShare: 0, assert: [], load },
    tools: Object.fromEntries(models),
    flows: flows ?? Object.keys(tools).map((tool) => ({ name: tool, steps: [{ tool }] })),
    ...world,
  });
  return result;
}

export const everyone = () => true;
