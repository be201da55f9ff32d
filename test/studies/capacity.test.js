import { readFileSync, writeFileSync } from "node:fs";
import { expect } from "vitest";
import { capacity } from "../../src/commands/capacity.ts";
import { resultSchema } from "../../src/result/result.ts";
import { waiting } from "../support/concurrent.js";
import { findingOf, scratch } from "../support/context.js";
import { inProcess } from "../support/in-process.js";
import { response, sendJson, startScripted } from "../support/scripted.js";
import { startWorkers } from "../support/workers.js";

waiting("four workers of 40 ms hold 100 a second, to within 10%, on two threads", async () => {
  const { target } = await startWorkers(4, 40);
  const load = { rate: 80, duration: "500ms", workers: 2 };
  const result = await capacity({ target, tool: "work", load }, { maxRate: 115 });
  expect(resultSchema.parse(result).capacity).toMatchObject({
    limitedBy: "target",
    confirmed: true,
  });
  expect(Math.abs(result.capacity.perSecond - 100)).toBeLessThanOrEqual(10);
  expect(findingOf(result, "capacity").summary).toMatch(
    /broke first, at 1\d\d\/s: (The queue|Missed p99)/,
  );
});

waiting(
  "a step that has plainly failed is stopped, and an interrupted search does not pass",
  async () => {
    const { target } = await startScripted(({ id }, out) =>
      sendJson(out, response(id, { content: [], isError: true })),
    );
    const stop = new AbortController();
    const result = await capacity(
      { target, tool: "work", load: { rate: 50, duration: "4s" } },
      { signal: stop.signal, onProgress: ({ kind }) => kind === "done" && stop.abort() },
    );
    const [step] = result.capacity.steps;
    expect([step.stoppedEarly, step.broke[0].id]).toEqual([true, "errors < 1%"]);
    expect(step.run.durationMs).toBeLessThan(3000);
    expect(result).toMatchObject({ verdict: "inconclusive", capacity: { confirmed: false } });
  },
);

waiting(
  "--by users gives each user its own row of credentials, beyond the first step's",
  async () => {
    const accounts = new Set();
    const { target } = await startWorkers(50, 1, (_call, { headers }) =>
      accounts.add(headers["x-account"]),
    );
    const file = scratch();
    writeFileSync(file("accounts.csv"), "name\nann1\nbob2\ncat3\ndan4\neve5\n");
    const scenario = {
      target: { ...target, headers: { "x-account": "${accounts.name}" } },
      data: { accounts: "accounts.csv" },
      flows: [{ steps: [{ tool: "work" }, { think: "10ms" }] }],
    };
    writeFileSync(file("users.json"), JSON.stringify(scenario));
    const flags = "--by users --max-users 4 -c 2 -d 200ms -o".split(" ");
    const { stdout, stderr } = await inProcess(
      "capacity",
      file("users.json"),
      ...flags,
      file("out.json"),
    );
    expect(stdout, stderr).toMatch(/Users +for +calls done +calls failed/);
    const { steps } = resultSchema.parse(JSON.parse(readFileSync(file("out.json")))).capacity;
    expect(steps.slice(0, 2).map(({ users }) => users)).toEqual([2, 4]);
    expect(accounts).toEqual(new Set(["ann1", "bob2", "cat3", "dan4"]));
  },
);

waiting("--by users refuses a rate, and stdio with no --max-users", async () => {
  const refusal = async (...words) =>
    (await inProcess("capacity", "--by", "users", ...words)).stderr;
  expect(await refusal("-R", "5", "--", "node", "server.js")).toMatch(/takes no --rate/);
  expect(await refusal("--", "node", "server.js")).toMatch(/process of its own/);
});
