import { expect, test } from "vitest";
import { answerOf } from "../../src/capacity/result.ts";

const step = (users, status, isSustained = false) => ({
  ...{ users, isSustained, held: status === "pass" },
  broke: status === "pass" ? [] : [{ status }],
});

test.each([
  ["just above settles", 118, 118],
  ["far above does not settle", 160, 113],
])("a plain miss %s a step that our own delay left in doubt", (_name, failedAt, brokeAt) => {
  const steps = [step(failedAt, "fail"), step(113, "not-tested", true), step(108, "pass", true)];
  expect(answerOf(steps, true)).toMatchObject({ held: { users: 108 }, broken: { users: brokeAt } });
});
