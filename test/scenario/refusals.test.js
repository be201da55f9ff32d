import { afterEach, expect, test, vi } from "vitest";
import { run } from "../../src/index.ts";
import { toPlan } from "../../src/scenario/scenario.ts";
import { SchemaPlace } from "../../src/scenario/schema-place.ts";
import { Templates } from "../../src/scenario/templates.ts";
import { Secrets } from "../../src/secrets/secrets.ts";
import { startSdk } from "../support/sdk.js";

const planOf = (more) => toPlan({ target: "http://127.0.0.1/", ...more });
const SECRET = `hunter2${"x9".repeat(30)}`;
afterEach(() => vi.unstubAllEnvs());

function compileVariable(value, type) {
  vi.stubEnv("GIVEN", value);
  const secrets = new Secrets();
  const templates = new Templates(planOf({ tool: "t", args: { a: "${env.GIVEN}" } }), secrets);
  templates.compile("${env.GIVEN}", new SchemaPlace({ type }));
  return { secrets, problems: [...templates.problems] };
}

test("a variable of the wrong type is not quoted", () => {
  expect(compileVariable(SECRET, "number").problems).toEqual([
    '${env.GIVEN}: the tool wants a number, not "***"',
  ]);
});

test("each text in a JSON variable is a secret", () => {
  const { secrets } = compileVariable(JSON.stringify({ a: [SECRET], password: "tiger" }), "object");
  expect(secrets.scrub(`bad ${SECRET} or tiger`)).toBe("bad *** or ***");
});

test.each([
  [{ load: { clients: "${env.GIVEN}" } }, SECRET],
  [{ load: { arrivals: "${env.GIVEN}" } }, SECRET],
  [{ load: { cancelAfter: "${env.GIVEN}" } }, `1s..${SECRET}`],
  [{ load: { stages: ["${env.GIVEN}"] } }, `${SECRET}:5`],
  [{ assert: ["p99 < ${env.GIVEN}"] }, SECRET],
  [{ assert: ["${env.GIVEN}"] }, `${SECRET} < 1s`],
  [{ assert: ["${env.GIVEN}"] }, `p99{step:${SECRET}} < 1s`],
  [{ data: { rows: "${env.GIVEN}" } }, `./a/../${SECRET}.csv`],
  [{ data: { rows: { file: "a.csv", order: "${env.GIVEN}" } } }, SECRET],
])("the refusal of %j hides the variable", async (settings, value) => {
  vi.stubEnv("GIVEN", value);
  expect(() => planOf(settings)).toThrow(/^(load|assert|data)/);
  expect(() => planOf(settings)).not.toThrow(/hunter2/);
});

test.each([
  [new Date(0), "a.b is an instance of Date"],
  [new Map(), "a.b is an instance of Map"],
  [1n, "a.b is a bigint"],
  [() => 1, "a.b is a function"],
  [Number.NaN, "a.b is NaN"],
  [[undefined], "a.b[0] is undefined"],
])("%s is refused as an argument", async (b, message) => {
  const { target } = await startSdk("v2 modern");
  await expect(run({ target, tool: "echo", args: { a: { b } } })).rejects.toThrow(message);
  const steps = [{ method: "m", params: { a: { b } } }];
  expect(() => planOf({ flows: [{ steps }] })).toThrow(message);
});

test("a call cannot use the capture of one beside it", () => {
  const parallel = [
    { tool: "a", capture: { id: "id" } },
    { tool: "b", args: { id: "${id}" } },
  ];
  expect(() => planOf({ flows: [{ steps: [{ parallel }] }] })).toThrow(/same parallel group/);
});
