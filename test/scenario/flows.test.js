import { writeFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { run } from "../../src/index.ts";
import { failureCounts, findingOf, scratch } from "../support/context.js";
import { response, routine, sendJson, startScripted } from "../support/scripted.js";
import { startSdk } from "../support/sdk.js";

const once = { clients: 1, count: 1 };
const named = (list) => Object.fromEntries(list.map(({ name, calls }) => [name, calls.total]));
const echo = (message, more) => ({ tool: "echo", args: { message }, ...more });

function dataFile(name, text) {
  const file = scratch()(name);
  writeFileSync(file, text);
  return file;
}

test("every kind of step runs, and has its own figures", async () => {
  const { target } = await startSdk("v2 modern");
  const slow = (name) => ({ tool: "slow", name, args: { endMs: 1500 } });
  const steps = [
    { list: "resources" },
    { read: "memo://notes", expect: { contains: "remember" } },
    { prompt: "greet", args: { name: "${counter}" }, expect: { matches: "^Hello \\d$" } },
    { method: "server/discover" },
    { think: "1500ms" },
    { parallel: [slow("left"), slow("right")] },
  ];
  const result = await run({
    target,
    load: { clients: 2, count: 2 },
    flows: [{ name: "tour", steps }],
    assert: ["max{flow:tour} < 250ms"],
  });
  expect(named(result.steps)).toEqual({
    "resources/list": 2,
    "resources/read": 2,
    greet: 2,
    "server/discover": 2,
    left: 2,
    right: 2,
  });
  expect(result.calls.failed).toBe(0);
  expect(result.durationMs).toBeGreaterThan(2990);
  // The two slow calls overlap, and the pause is left out.
  expect(result.flows[0].latencyMs.min).toBeGreaterThan(1490);
  expect(result.flows[0].latencyMs.min).toBeLessThan(2990);
  expect(findingOf(result, "max{flow:tour} < 250ms").status).not.toBe("pass");
});

test("flows are chosen by weight, and one that always fails cannot hide among the rest", async () => {
  const { target } = await startSdk("v1 sessions");
  const flows = [
    { weight: 3, steps: [echo("a")] },
    { weight: 1, steps: [{ tool: "fail" }, echo("never", { name: "after" })] },
  ];
  const result = await run({
    target,
    load: { count: 400, seed: 1 },
    flows,
    assert: ["errors < 50%"],
  });
  expect(named(result.flows).echo / 400).toBeCloseTo(0.75, 1);
  expect(named(result.steps).after).toBe(0);
  expect(findingOf(result, "errors < 50%").status).toBe("pass");
  expect(findingOf(result, "errors{step:fail} < 1%").status).toBe("fail");
});

test("a capture keeps its type, and a path may go on into JSON text", async () => {
  const { target, seen } = await startSdk("v2 modern");
  const steps = [
    {
      tool: "order",
      args: { zip: "00123", price: 1 },
      capture: { id: "structuredContent.id", zip: "content[0].text.order.zip" },
    },
    { tool: "order", args: { zip: "${zip}-${id}", price: "${id}" } },
  ];
  await run({ target, load: once, flows: [{ steps }] });
  expect(seen().messages[1]).toEqual({ zip: "00123-1", price: 1 });
});

const ORDER = { tool: "order", args: { zip: "x", price: 1 } };
test.each([
  [echo('say "hi"', { expect: { contains: ['"hi"', "say"] } }), {}],
  [echo("a", { expect: { contains: "complete" } }), { expectation: 1 }],
  [{ ...ORDER, expect: { equals: { "structuredContent.id": 1 }, outputSchema: true } }, {}],
  [{ ...ORDER, expect: { equals: { "structuredContent.id": "1" } } }, { expectation: 1 }],
  [echo("a", { expect: { matches: "^b" } }), { expectation: 1 }],
  [echo("a", { capture: { id: "structuredContent.id" } }), { expectation: 1 }],
  [{ tool: "fail", expect: { error: "broke" } }, {}],
  [{ tool: "fail", expect: { error: "other" } }, { expectation: 1 }],
  [{ method: "no/such", expect: { error: -32601 } }, {}],
  [echo("a", { expect: { error: true } }), { expectation: 1 }],
  [{ tool: "slow", args: { endMs: 9000 }, expect: { error: true } }, { timeout: 1 }],
])("%j fails as %j", async (step, failures) => {
  const { target } = await startSdk("v2 modern");
  const result = await run({
    target,
    load: { ...once, timeout: failures.timeout ? "2s" : "30s" },
    flows: [{ steps: [step] }],
  });
  expect(failureCounts(result)).toEqual(failures);
  expect(result.calls.total).toBe(1);
});

test("a result that breaks the tool's outputSchema fails, and a list step follows its pages", async () => {
  const outputSchema = { type: "object", required: ["id"] };
  const answer = (message) =>
    message.method === "tools/list"
      ? {
          tools: [{ name: "work", inputSchema: { type: "object" }, outputSchema }],
          nextCursor: message.params.cursor ? undefined : "2",
        }
      : routine(message);
  const { target } = await startScripted(
    ({ id }, out) => sendJson(out, response(id, { content: [], structuredContent: {} })),
    answer,
  );
  const result = await run({
    target,
    load: once,
    flows: [{ steps: [{ list: "tools" }, { tool: "work", expect: { outputSchema: true } }] }],
  });
  expect(named(result.steps)).toEqual({ "tools/list": 2, work: 1 });
  expect(result.failures.expectation.examples[0].message).toMatch(/outputSchema.*'id'/);
});

test("a CSV cell takes the type that the schema asks for, and stays data", async () => {
  const { target, seen } = await startSdk("v2 modern");
  const hostile = '"}, \n${env.HOME} \\';
  const file = dataFile(
    "rows.csv",
    `zip,price,count,gift\n00123,1.5,2,TRUE\n"${hostile.replace('"', '""')}",7,,no\n`,
  );
  const args = {
    zip: "${rows.zip}",
    price: "${rows.price}",
    count: "${rows.count}",
    gift: "${rows.gift}",
  };
  await run({ target, data: { rows: file }, tool: "order", args, load: { clients: 1, count: 3 } });
  const first = { zip: "00123", price: 1.5, count: 2, gift: true };
  expect(seen().messages).toEqual([first, { zip: hostile, price: 7, gift: false }, first]);
});

test("a cell that does not fit is refused with its line, before any call", async () => {
  const { target, seen } = await startSdk("v2 modern");
  const data = { rows: dataFile("rows.csv", `price\n${"1\n".repeat(500)}free\n`) };
  await expect(
    run({ target, data, tool: "order", args: { zip: "z", price: "${rows.price}" } }),
  ).rejects.toThrow(/line 502, column "price": the tool wants a number, not "free"/);
  expect(seen().messages).toEqual([]);
});

test("the same seed gives the same requests, whatever the warm-up or the number of clients", async () => {
  vi.stubEnv("GREETING", "good-day");
  const data = {
    rows: { file: dataFile("rows.jsonl", '{"a":{"b":1}}\n{"a":{"b":2}}\n'), order: "random" },
  };
  const message =
    "${counter} ${uuid} ${random(1, 6)} ${random(0.0, 1.0)} ${choice(red, green)} ${rows.a.b} ${env.GREETING} $${x} ${text(20)}";
  const sent = async (load) => {
    const { target, seen } = await startSdk("v1 stateless");
    await run({ target, data, tool: "echo", args: { message }, load: { count: 20, ...load } });
    return seen()
      .messages.filter((one) => /^\d\d? /.test(one))
      .sort();
  };
  const first = await sent({ seed: 5 });
  expect(new Set(first.map((one) => one.split(" ")[1])).size).toBe(20);
  for (const one of first)
    expect(one).toMatch(
      /^\d+ [\da-f]{8}-[\da-f-]{27} [1-6] (0|1|0\.\d) (red|green) [12] good-day \$\{x\} .{20}$/,
    );
  expect(await sent({ seed: 5, clients: 3, rate: 100, warmup: "100ms" })).toEqual(first);
  expect(await sent({ seed: 6 })).not.toEqual(first);
});

test.each([
  [{}, 7],
  [{ abandon: "100%" }, 1],
])("a new session every 2 flows with %o ends %i of them", async (more, deleted) => {
  const { target, seen } = await startSdk("v1 sessions");
  const result = await run({
    target,
    tool: "echo",
    load: { clients: 1, count: 12, sessionFlows: 2, ...more },
  });
  expect(result).toMatchObject({ verdict: "pass", calls: { ok: 12 }, handshakes: { ok: 6 } });
  // Detection opens one more, and always ends it.
  expect(seen().deleted).toBe(deleted);
});

test("under a rate, a leaving client finishes its flows first", async () => {
  const { target } = await startSdk("v1 legacy SSE");
  const result = await run({
    target,
    tool: "slow",
    args: { endMs: 200 },
    load: { clients: 2, rate: 50, count: 30, sessionFlows: 3 },
  });
  expect(result).toMatchObject({ calls: { ok: 30 }, handshakes: { ok: 12 } });
});

test("with new connections, no two calls share one", async () => {
  const { target, requests } = await startSdk("v2 modern");
  await run({ target, tool: "echo", load: { clients: 2, count: 10, newConnections: true } });
  expect(
    new Set(requests.filter(({ headers }) => headers["mcp-name"]).map(({ socket }) => socket)).size,
  ).toBe(10);
});

test("a flow can name its own target, and credentials stay on their origin", async () => {
  const [main, old] = [await startSdk("v2 modern"), await startSdk("v1 legacy SSE")];
  const flows = [
    { name: "new", steps: [echo("a")] },
    { name: "old", target: old.url, steps: [echo("b")] },
    { name: "beside", target: "/beside", steps: [echo("c")] },
  ];
  const result = await run({
    target: { url: main.url, auth: { bearer: "only-for-main" } },
    flows,
    load: { clients: 2, count: 60 },
  });
  const counts = named(result.flows);
  expect([old.seen().calls, main.seen().calls]).toEqual([counts.old, counts.new + counts.beside]);
  expect(
    main.requests.every(({ headers }) => headers.authorization === "Bearer only-for-main"),
  ).toBe(true);
  expect(old.requests.some(({ headers }) => headers.authorization)).toBe(false);
});

test("canned answers replace ours, with no warning", async () => {
  const { target, seen } = await startSdk("v1 sessions");
  const answers = { elicitation: { content: { sure: true } }, roots: ["file:///project"] };
  const result = await run({ target, tool: "ask", answers, load: once });
  expect(seen().answers.slice(1, 3)).toEqual([
    { roots: [{ uri: "file:///project" }] },
    { action: "accept", content: { sure: true } },
  ]);
  expect(findingOf(result, "canned-answer")).toBeUndefined();
});

test.each(["v2 modern", "v1 sessions"])(
  "%s: cancelled calls reach the server, and are neither successes nor failures",
  async (kind) => {
    const { target, seen } = await startSdk(kind);
    const load = { clients: 40, count: 40, cancel: "50%", cancelAfter: "500ms", seed: 2 };
    const { calls } = await run({ target, tool: "slow", args: { endMs: 1500 }, load });
    expect(calls).toMatchObject({ failed: 0, total: 40 - calls.cancelled });
    expect(calls.cancelled).toBeGreaterThan(10);
    await expect.poll(() => seen().cancelled).toBe(calls.cancelled);
  },
);

test("a pause does not keep the run going, and the step after it is skipped", async () => {
  const { target, seen } = await startSdk("v2 modern");
  const startMs = performance.now();
  const result = await run({
    target,
    load: { rate: 2, duration: "1s" },
    flows: [{ steps: [echo("a"), { think: "50s" }, echo("b")] }],
  });
  expect(performance.now() - startMs).toBeLessThan(20_000);
  expect(seen().messages).toEqual(["a", "a"]);
  expect(result).toMatchObject({ calls: { total: 2 }, flows: [{ calls: { total: 0 } }] });
});

test("a capture that lacks a path which a later step uses fails, and that step is not sent", async () => {
  const { target, seen } = await startSdk("v2 modern");
  const first = { ...ORDER, capture: { hit: "structuredContent" } };
  const use = (count) => ({ tool: "order", args: { ...ORDER.args, count } });
  const result = await run({ target, load: once, flows: [{ steps: [first, use("${hit.idd}")] }] });
  expect(result.failures.expectation.examples[0].message).toMatch(/nothing at hit\.idd/);
  expect(seen().messages).toHaveLength(1);

  const anew = { ...use("${hit.id}"), capture: { hit: "content.0.text" } };
  const steps = [first, anew, echo("${hit.order.zip}")];
  expect(failureCounts(await run({ target, load: once, flows: [{ steps }] }))).toEqual({});
});

test.each([
  [{ contains: "${rows.cell}" }, "", 0, 1],
  ...[
    ["1.50", 1.5, 0],
    ["1.234,50", 1234.5, 0],
    ["TRUE", true, 0],
    ["no", true, 1],
    ["1.50", "1.5", 1],
    ["", 0, 1],
    ["1.500", 1500, 1],
    ["9007199254740993", 2 ** 53, 1],
  ].map((row) => [{ equals: { "structuredContent.value": "${rows.cell}" } }, ...row]),
])("%j with the cell %j and the value %j fails %i times", async (expected, cell, value, failed) => {
  const { target } = await startScripted(({ id }, out) =>
    sendJson(out, response(id, { content: [], structuredContent: { value } })),
  );
  const result = await run({
    target,
    load: once,
    data: { rows: dataFile("rows.csv", `id;cell\n1;${cell}\n`) },
    flows: [{ steps: [{ tool: "work", expect: expected }] }],
  });
  expect(failureCounts(result)).toEqual(failed ? { expectation: 1 } : {});
});
