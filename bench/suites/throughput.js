import { autocannon, ECHO, ours, wrk } from "../contenders.js";
import { interleave, isInstalled, median, onTargetCore, pathOf, ratio, show } from "../harness.js";

export const title = "Calls per generator CPU-second, 64 connections, every reply checked";

export async function measure(origin) {
  const [json, events] = [`${origin}/json`, `${origin}/events`];
  const stdioServer = onTargetCore(process.execPath, pathOf("targets/stdio.js"));
  const rounds = await interleave({
    "JSON: mcp-soak": () => ours(...ECHO, json),
    "JSON: autocannon": () => autocannon(json),
    "SSE: mcp-soak": () => ours(...ECHO, events),
    "SSE: autocannon": () => autocannon(events),
    ...(isInstalled("wrk") && {
      "JSON: wrk, which checks nothing": () => wrk(json),
      "SSE: wrk, which checks nothing": () => wrk(events),
    }),
    "legacy SSE: mcp-soak": () => ours(...ECHO, "--transport", "sse", `${origin}/sse`),
    // Each client is a process. 64 of them would starve the target's core, and leave ours mostly waking up.
    "stdio: mcp-soak": () => ours(...ECHO, "-c", "8", "--", ...stdioServer),
  });
  for (const [name, rates] of Object.entries(rounds)) show(name, median(rates));
  for (const kind of ["JSON", "SSE"]) {
    const lead = ratio(rounds[`${kind}: mcp-soak`], rounds[`${kind}: autocannon`]);
    show(`${kind}: against autocannon`, lead, { atLeast: 1.8, unit: "x" });
  }
  for (const kind of isInstalled("wrk") ? ["JSON", "SSE"] : []) {
    const share = ratio(rounds[`${kind}: mcp-soak`], rounds[`${kind}: wrk, which checks nothing`]);
    show(`${kind}: against wrk`, share, { unit: "x" });
  }
  for (const kind of ["legacy SSE", "stdio"]) {
    const share = ratio(rounds[`${kind}: mcp-soak`], rounds["JSON: mcp-soak"]);
    show(`${kind}: against our JSON`, share, { atLeast: 0.6, unit: "x" });
  }
}
