import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { TokenSource } from "../../src/auth/tokens.ts";
import { Secrets } from "../../src/secrets/secrets.ts";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

/** A source in use, whose issuer notes when it is asked and is down while `isDown` says so. */
async function inUse(lifetimeMs, isDown = () => false) {
  const [startMs, askedMs, notices, secrets] = [performance.now(), [], [], new Secrets()];
  const source = new TokenSource(async () => {
    askedMs.push(performance.now() - startMs);
    if (isDown(askedMs.at(-1))) throw new Error("down");
    return { value: `token-number-${askedMs.length}`, lifetimeMs };
  });
  const leave = await source.use({ secrets, notify: (kind) => notices.push(kind) });
  return { source, askedMs, notices, secrets, leave };
}

test.each([
  [61_000, [0, 42_000, 84_000]],
  [undefined, [0, 300_000, 600_000]],
  [1000, [0, 250, 500]],
])("a token that lives for %s ms is asked for at %j, until nobody uses it", async (lifeMs, at) => {
  const { source, askedMs, secrets, leave } = await inUse(lifeMs);
  await vi.advanceTimersByTimeAsync(at.at(-1) + 10);
  leave();
  await vi.advanceTimersByTimeAsync(3600e3);
  expect(askedMs).toEqual(at.map((ms) => expect.closeTo(ms, -1)));
  expect(source.header).toBe("Bearer token-number-3");
  expect(secrets.scrub("token-number-2 token-number-3")).toBe("*** ***");
});

test("a renewal that fails keeps the old token, and is tried again before that expires", async () => {
  const { source, notices } = await inUse(61_000, (ms) => ms > 0 && ms < 45_000);
  await vi.advanceTimersByTimeAsync(44_000);
  expect(source.header).toBe("Bearer token-number-1");
  await vi.advanceTimersByTimeAsync(16_000);
  expect([...new Set(notices)]).toEqual(["token-failure", "token-renewed"]);
});

test("many refusals bring one renewal, and those of a new token none", async () => {
  const { source, askedMs } = await inUse(3600e3);
  source.noteRefusal();
  await vi.advanceTimersByTimeAsync(5000);
  for (let count = 0; count < 100; count++) source.noteRefusal();
  await vi.advanceTimersByTimeAsync(1000);
  source.noteRefusal();
  expect(askedMs).toEqual([0, 5000]);
});

test.each([
  ["never worked with the new token", [[43_000, 41_000]], true],
  ["had worked with it, as before a restart", [[50_000, 49_000]], false],
  [
    "is one of many that are lost all the time",
    [
      [30_000, 29_000],
      [43_000, 41_000],
    ],
    false,
  ],
  [
    "comes long after another loss",
    [
      [30_000, 29_000],
      [85_000, 83_000],
    ],
    true,
  ],
])("a renewal and a lost session that %s", async (_name, losses, isBlamed) => {
  const startMs = performance.now();
  const { source, notices } = await inUse(61_000);
  for (const [lostMs, servedMs] of losses) {
    await vi.advanceTimersByTimeAsync(startMs + lostMs - performance.now());
    source.noteLostSession(startMs + servedMs);
  }
  expect(notices.includes("lost-at-renewal")).toBe(isBlamed);
});
