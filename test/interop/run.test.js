import { expect, test, vi } from "vitest";
import { run } from "../../src/index.ts";
import { failureCounts } from "../support/context.js";
import {
  event,
  openStream,
  RESULT,
  response,
  routine,
  sendJson,
  startScripted,
} from "../support/scripted.js";

const CALLS = 200;
const whole = (id, result, more) => JSON.stringify({ jsonrpc: "2.0", id, result, ...more });
const block = (fields) => ({ ...RESULT, content: [{ type: "text", text: "fine" }, fields] });
const withOutputSchema = (outputSchema) => (message) =>
  message.method === "tools/list"
    ? { tools: [{ name: "work", inputSchema: { type: "object" }, outputSchema }] }
    : routine(message);

/** Runs against a server whose nth call is answered with `bodyOf(id, n)`. */
async function runOn(bodyOf, answerRoutine, count = CALLS) {
  let calls = 0;
  const { target } = await startScripted(
    ({ id }, out) => sendJson(out, bodyOf(id, ++calls)),
    answerRoutine,
  );
  return run({ target, tool: "work", load: { clients: 1, count } });
}

const firstMessage = ({ failures }) => failures.protocol.examples[0].message;

test.each([
  [/missing required resultType/, (id) => whole(id, { content: [] })],
  [/content.1.text: expected string/, (id) => whole(id, block({ type: "text", text: {} }))],
  [/content.1.mimeType is missing/, (id) => whole(id, block({ type: "image", data: "" }))],
  [/content.1.type/, (id) => whole(id, block({ type: "json", text: "{}" }))],
  [/isError: expected boolean/, (id) => whole(id, { ...RESULT, isError: null })],
  [/Unrecognized key: "error"/, (id) => whole(id, RESULT, { error: null })],
  [/batch/, (id) => `[${response(id)}]`],
])("each of a few late replies fails: %s", async (words, bad) => {
  const result = await runOn((id, n) => (n % 50 === 0 ? bad(id) : response(id)));
  expect(failureCounts(result)).toEqual({ protocol: CALLS / 50 });
  expect(firstMessage(result)).toMatch(/^the official clients refuse this reply/);
  expect(firstMessage(result)).toMatch(words);
});

test("a wrong value in a familiar shape fails every time, once it has been met", async () => {
  const image = (data) => block({ type: "image", mimeType: "image/png", data });
  const result = await runOn((id, n) => whole(id, image(n % 10 === 0 ? "data:,x" : "AAAA")));
  expect(failureCounts(result)).toEqual({ protocol: CALLS / 10 });
  expect(firstMessage(result)).toMatch(/content.1.data: Invalid Base64/);
});

test("replies of many lawful shapes pass", async () => {
  const result = await runOn((id, n) =>
    whole(id, { ...block({ type: "resource_link", uri: "a:b", name: "c" }), [`x${n % 20}`]: n }),
  );
  expect(result.calls.ok).toBe(CALLS);
});

const COUNT = { type: "object", properties: { count: { type: "integer" } }, required: ["count"] };
const DATED = { type: "object", properties: { at: { type: "string", format: "date-time" } } };

test.each([
  [/no structuredContent/, COUNT, { count: 1 }, undefined, 50],
  [/count must be integer/, COUNT, { count: 1 }, { count: 1.5 }, 50],
  [/format "date-time"/, DATED, { at: "2027-01-02T03:04:05Z" }, { at: "2027-01-02 03:04" }, 10],
  [/cannot be compiled.*#\/\$defs\/gone/, { $ref: "#/$defs/gone" }, {}, {}, 1],
])("the tool's outputSchema is applied: %s", async (words, schema, good, bad, every) => {
  const result = await runOn(
    (id, n) => whole(id, { ...RESULT, structuredContent: n % every === 0 ? bad : good }),
    withOutputSchema(schema),
  );
  expect(failureCounts(result)).toEqual({ protocol: CALLS / every });
  expect(firstMessage(result)).toMatch(words);
});

test("a pattern that never ends, or a format that is unknown, fails no call and prints nothing", async () => {
  const warn = vi.spyOn(console, "warn");
  const properties = { a: { type: "string", pattern: "^(a+)+$", format: "uint32" } };
  const result = await runOn(
    (id) => whole(id, { ...RESULT, structuredContent: { a: `${"a".repeat(60)}!` } }),
    withOutputSchema({ type: "object", properties }),
    5,
  );
  expect(result.calls.ok).toBe(5);
  expect(warn).not.toHaveBeenCalled();
});

test("a batch in an event fails its call", async () => {
  const { target } = await startScripted(({ id }, out) =>
    openStream(out).end(event(`[${response(id)}]`)),
  );
  const result = await run({ target, tool: "work", load: { clients: 1, count: 3 } });
  expect(failureCounts(result)).toEqual({ protocol: 3 });
});

test("a cursor that repeats ends a list once its page has come again", async () => {
  const { target } = await startScripted(
    ({ id }, out) => sendJson(out, response(id)),
    (message) => ({ ...routine(message), prompts: [{ name: "greet" }], nextCursor: "" }),
  );
  const flows = [{ name: "browse", steps: [{ list: "prompts" }, { tool: "work" }] }];
  const result = await run({ target, flows, load: { clients: 1, count: 2 } });
  expect(result.calls).toMatchObject({ total: 6, ok: 6 });
});

test("a cursor that stays the same is followed while its pages move on", async () => {
  const names = ["a", "b", "work"];
  const listing = (message) => {
    if (message.method !== "tools/list") return routine(message);
    const tools = [{ name: names.shift(), inputSchema: { type: "object" } }];
    return { tools, nextCursor: names.length > 0 ? "next" : undefined };
  };
  expect((await runOn((id) => response(id), listing, 1)).calls.ok).toBe(1);
});
