import { expect, test } from "vitest";
import { range } from "../../src/core/numbers.ts";
import { FailureTally, gistOf, mergeFailures } from "../../src/metrics/failures.ts";
import { Secrets } from "../../src/secrets/secrets.ts";

function tallyOf(details, secrets = new Secrets()) {
  const tally = new FailureTally(secrets, "work");
  for (const detail of details)
    tally.add({ releasedMs: 0, endMs: 1, failure: { kind: "http", reason: "no", detail } }, false);
  return tally.snapshot();
}
const times = (count, make) => range(count).map(make);
/** A different word of letters for each number. */
const word = (number) => `${number}`.replace(/\d/g, (digit) => "abcdefghij"[digit]);

// biome-ignore format: a table
test.each([
  ["took 5,003 ms", "took 12.5 ms", true],
  ["no job 3f2a9c1e-0b7d-4c55-a1de-93b1c0ffee00", "no job aaaaaaaa-bbbb-4ccc-addd-eeeeeeeeeeee", true],
  ["10.0.0.7:5432 refused at 2030-01-31T12:00:07.412Z", "10.0.12.113:5432 refused at 2030-02-01T01:02:03.000Z", true],
  ["req_9XkT2 failed", "req_ab7 failed", true],
  ["HTTP 502", "HTTP 503", false],
  ["JSON-RPC error -32602: no", "JSON-RPC error -32603: no", false],
  ["field name is missing", "field city is missing", false],
])("%s and %s are one cause: %s", (a, b, isOne) => {
  expect(gistOf(a) === gistOf(b)).toBe(isOne);
});

test("a common cause that comes after a flood of different messages is still counted in full", () => {
  const late = times(300, (nth) => [`pool of ${nth} is full`, word(5000 + nth)]).flat();
  const { count, causes, examples } = tallyOf([...times(3000, word), ...late]).http;
  expect(count).toBe(3600);
  expect(causes.length).toBeLessThanOrEqual(10);
  expect(causes[0]).toEqual({
    message: expect.stringMatching(/^no: pool of \d+ is full$/),
    count: 300,
  });
  expect(examples[0].message).toBe(causes[0].message);
});

test("parts add up by cause, and the examples follow the commonest", () => {
  const [a, b] = [
    tallyOf(["cold", "cold", "cold", "full 1", "full 2"]),
    tallyOf(["full 3", "full 4", "odd"]),
  ];
  const { causes, examples } = mergeFailures([a, b]).http;
  expect(causes).toEqual([
    { message: "no: full 1", count: 4 },
    { message: "no: cold", count: 3 },
    { message: "no: odd", count: 1 },
  ]);
  expect(examples.map(({ message }) => message)).toEqual(causes.map(({ message }) => message));
});

test("messages that differ only in a secret are one cause, which does not show it", () => {
  const secrets = new Secrets();
  const keys = ["QzXwVuTsRqPoNmLk", "KlMnOpQrStUvWxZq"];
  for (const key of keys) secrets.hold("token", key);
  const failures = tallyOf(
    keys.map((key) => `rejected ${key} here`),
    secrets,
  );
  expect(failures.http.causes).toMatchObject([{ count: 2 }]);
  for (const key of keys) expect(JSON.stringify(failures)).not.toContain(key);
});
