import { expect, test } from "vitest";
import { everyone, resultIn } from "./made-to-order.js";

const load = { rate: 10, duration: "2m" };
const during = (fromMs, toMs, how, touches) => ({ fromMs, toMs, how, touches });
const restartsIn = async (world) =>
  (await resultIn({ load, ...world })).findings.filter(({ id }) => id.startsWith("restart-"));

test("a restart that takes five seconds is one finding, with its time and its losses", async () => {
  const [found, ...others] = await restartsIn({ fault: during(30_050, 35_050, "exits") });
  expect(others).toEqual([]);
  expect(found.evidence).toMatchObject({ atMs: expect.closeTo(30_050, -3), sessionsLost: 10 });
  expect(found.evidence.servedAgainMs).toBeGreaterThan(4900);
  expect(found.evidence.servedAgainMs).toBeLessThan(8000);
  expect(found.evidence.stayBroken).toContain("typescript-sdk");
});

test.each([
  ["refusals", { fault: during(30_000, 40_000, "refuses", everyone) }],
  ["a freeze", { fault: during(30_000, 70_000, "freezes", everyone) }],
  ["a server that never comes back", { fault: during(30_000, Infinity, "exits") }],
  ["a background of errors", { errorShare: 0.3 }],
])("no restart is read into %s", async (_name, world) => {
  expect(await restartsIn(world)).toEqual([]);
});
