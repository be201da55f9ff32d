import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ECHO, library, ours, scratch } from "../contenders.js";
import { interleave, median, ratio, script, show } from "../harness.js";

export const title = "Scenarios and the library";

function write(name, text) {
  writeFileSync(join(scratch, name), text);
  return join(scratch, name);
}

const users = (rows) =>
  write(
    `users-${rows}.csv`,
    `id,city,note\n${Array.from({ length: rows }, (_, row) => `${row},City ${row * 7919},"a, b"\n`).join("")}`,
  );

export async function measure(origin) {
  const target = `${origin}/json`;
  const steps = [
    {
      tool: "echo",
      name: "search",
      args: { message: "${users.city}" },
      capture: { id: "structuredContent.id" },
    },
    { tool: "echo", name: "read", args: { message: "${id}" }, expect: { contains: "${id}" } },
    { tool: "echo", name: "note", args: { message: "${users.id} saw ${id}" } },
  ];
  const flows = (rows) => ({ target, data: { users: users(rows) }, flows: [{ steps }] });
  const file = write("flow.json", JSON.stringify(flows(10_000)));
  const chain = Array.from({ length: 50 }, (_, nth) => ({
    tool: "echo",
    name: `step ${nth}`,
    args: { message: nth === 0 ? "hello" : `\${id${nth - 1}}` },
    capture: { [`id${nth}`]: "structuredContent.id" },
  }));
  const longFile = write("long-flow.json", JSON.stringify({ target, flows: [{ steps: chain }] }));
  const rates = await interleave({
    single: () => ours(...ECHO, target),
    flow: () => ours(file),
    long: () => ours(longFile),
    library: () => library(target),
  });
  show("three steps, calls per CPU-second", median(rates.flow));
  show("three steps against one call", ratio(rates.flow, rates.single), {
    atLeast: 0.7,
    unit: "x",
  });
  show("50 steps, calls per CPU-second", median(rates.long));
  show("50 steps against one call", ratio(rates.long, rates.single), { unit: "x" });
  show("the library against the command line", ratio(rates.library, rates.single), {
    atLeast: 0.95,
    unit: "x",
  });

  const [small, large] = [flows(100_000), flows(1_000_000)];
  const costs = await interleave(
    {
      small: () => script("peers/load-data.js", small),
      large: () => script("peers/load-data.js", large),
    },
    3,
  );
  show("reading 1,000,000 rows", median(costs.large.map(({ cpuMs }) => cpuMs)), { unit: " ms" });
  for (const [label, key] of Object.entries({ time: "cpuMs", memory: "bytes" })) {
    const growth = ratio(
      ...[costs.large, costs.small].map((rounds) => rounds.map((cost) => cost[key])),
    );
    show(`ten times the rows: ${label}`, growth, { atMost: 10, unit: "x" });
  }
}
