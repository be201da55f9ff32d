// Tasks on the official SDKs. The truth is what each server heard.
import { check, run } from "../../src/index.ts";
import { resultSchema } from "../../src/result/result.ts";
import { expectFinding, finding } from "../support/checking.js";
import { waiting } from "../support/concurrent.js";
import { failureCounts, findingOf, supportFile } from "../support/context.js";
import { startEverything } from "../support/everything.js";
import { inProcess } from "../support/in-process.js";
import { startProxy } from "../support/proxies.js";
import { python } from "../support/python.js";
import { newStore, POLL_MS, REVISIONS, startTaskServer } from "./servers.js";

const [FIRST, MODERN] = REVISIONS;
const answers = { elicitation: { action: "accept", content: { name: "Ada" } } };
const runSteps = ({ target }, steps, load) =>
  run({ target, answers, flows: [{ steps }], load: { clients: 2, count: 2, ...load } });
const job = (args, more) => ({ tool: "job", args, ...more });

for (const protocol of REVISIONS) {
  waiting(`${protocol}: a task is one call, polled at the server's pace`, async ({ expect }) => {
    const server = await startTaskServer(protocol);
    const steps = [job({ ms: 500 }, { expect: { contains: "done" } }), { tool: "plain" }];
    const result = resultSchema.parse(await runSteps(server, steps));
    expect(result).toMatchObject({ verdict: "pass", calls: { total: 4, ok: 4 } });
    const [{ tasks, latencyMs }, plain] = result.steps;
    const polls = server.got("tasks/get");
    expect([tasks.acceptedMs.count, tasks.pollMs.count]).toEqual([2, polls.length]);
    expect([result.tasks, plain.tasks]).toEqual([tasks, undefined]);
    expect(latencyMs.min).toBeGreaterThan(495);
    expect(tasks.acceptedMs.max).toBeLessThan(latencyMs.max);
    const own = polls.filter(({ params }) => params.taskId === polls[0].params.taskId);
    for (const [at, { atMs }] of own.slice(1).entries())
      expect(atMs - own[at].atMs).toBeGreaterThan(POLL_MS - 5);
    expect(server.got("tasks/cancel")).toEqual([]);
  });

  waiting(`${protocol}: its question is answered once`, async ({ expect }) => {
    const server = await startTaskServer(protocol);
    const step = job({ ending: "ask" }, { expect: { contains: "hello Ada" } });
    expect((await runSteps(server, [step])).calls).toMatchObject({ ok: 2, failed: 0 });
    const named = ({ result }) => result?._meta?.["io.modelcontextprotocol/related-task"].taskId;
    const given = protocol === MODERN ? server.got("tasks/update") : server.heard.filter(named);
    expect(given).toHaveLength(2);
  });

  waiting(`${protocol}: it fails as the plain call would have`, async ({ expect }) => {
    const server = await startTaskServer(protocol);
    const parallel = [job({ ending: "isError" }), job({ ending: "fail" })];
    const result = await runSteps(server, [{ parallel }]);
    expect(failureCounts(result)).toEqual({ "tool-error": 2, "rpc-error": 2 });
    expect(result.failures["rpc-error"].examples[0].message).toContain("out of paper");
  });

  waiting(`${protocol}: one that times out is cancelled, even at the end`, async ({ expect }) => {
    const server = await startTaskServer(protocol);
    const result = await runSteps(server, [job({ ms: 60_000 })], { timeout: "1500ms" });
    expect(failureCounts(result)).toEqual({ timeout: 2 });
    expect(result.failures.timeout.examples[0].message).toContain("no end of its task");
    expect(server.got("tasks/cancel")).toHaveLength(2);
  });

  waiting(`${protocol}: a step chooses, where the tool can do either`, async ({ expect }) => {
    const server = await startTaskServer(protocol, { support: "optional" });
    const outcomeOf = async (task) => {
      const result = await runSteps(server, [job({}, { task })]);
      return [
        result.calls.ok,
        result.tasks !== undefined,
        findingOf(result, "task-unused")?.status,
      ];
    };
    expect(await outcomeOf(true)).toEqual([2, true, undefined]);
    expect(await outcomeOf(false)).toEqual([2, false, undefined]);
    const unsaid = protocol === MODERN ? [2, true, undefined] : [2, false, "warn"];
    expect(await outcomeOf(undefined)).toEqual(unsaid);
  });

  waiting(
    `${protocol}: check does not hold its own tasks against the server`,
    async ({ expect }) => {
      const { target } = await startTaskServer(protocol);
      const { findings } = await check({ target, only: ["instances", "interop"], tool: "job" });
      expect(findings.filter(({ status }) => status === "fail")).toEqual([]);
      expect(findingOf({ findings }, "instances").summary).toContain("found their task");
    },
  );

  for (const isShared of [true, false])
    waiting(
      `${protocol}: check, with ${isShared ? "one store" : "a store each"}`,
      async (context) => {
        const settings = { isStateless: true, ...(isShared && { store: newStore(protocol) }) };
        const servers = await Promise.all([1, 2].map(() => startTaskServer(protocol, settings)));
        const proxy = await startProxy(context, "HAProxy", ["balance roundrobin"], servers);
        const found = await finding("instances", proxy, { target: { protocol }, tool: "job" });
        if (isShared) expectFinding(found, "pass", {}, /All 36 polls of 12 tasks found/);
        else expectFinding(found, "fail", { pattern: "task-not-shared" });
      },
    );
}

waiting("a task that cannot be had is refused or owned up to", async ({ expect }) => {
  const [first, modern] = await Promise.all([FIRST, MODERN].map((one) => startTaskServer(one)));
  const asked = [{ tool: "plain", task: true }];
  await expect(runSteps(first, asked)).rejects.toThrow(/does not run as a task/);
  await expect(runSteps(first, [job({}, { task: false })])).rejects.toThrow(/only as a task/);
  const declined = findingOf(await runSteps(modern, asked), "task-declined");
  expect(declined).toMatchObject({ status: "warn", evidence: { count: 2 } });
});

waiting("behind round robin, a poll that misses fails its call and says why", async (context) => {
  const servers = await Promise.all([1, 2].map(() => startTaskServer(MODERN)));
  const { url } = await startProxy(context, "HAProxy", ["balance roundrobin"], servers);
  const { stdout } = await inProcess("run", url, "--tool", "job", "-c", "1", "-n", "1");
  context.expect(stdout).toMatch(/^FAIL.*Tasks of .*its task was not found/s);
});

waiting("server-everything's research runs to its report", async ({ expect }) => {
  const args = { topic: "bees", ambiguous: true };
  const step = { tool: "simulate-research-query", args, expect: { contains: "Research Report" } };
  const result = await runSteps(await startEverything("streamableHttp"), [step]);
  expect(result).toMatchObject({ calls: { ok: 2 }, tasks: { acceptedMs: { count: 2 } } });
  expect(result.latencyMs.min).toBeGreaterThan(3900);
  // The size is the report's, and not that of the task's receipt.
  expect(result.resultBytes.min).toBeGreaterThan(1000);
});

waiting("the Python SDK's task gets its answer", async (context) => {
  const target = { command: [python(context), supportFile("../tasks/python-server.py")] };
  const step = job({}, { expect: { contains: "hello Ada" } });
  const result = await runSteps({ target }, [step], { clients: 1 });
  context.expect(result).toMatchObject({ calls: { ok: 2 }, tasks: { acceptedMs: { count: 2 } } });
});
