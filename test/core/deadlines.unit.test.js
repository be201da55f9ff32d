import { expect, test } from "vitest";
import { Deadlines } from "../../src/core/deadlines.ts";

test("deadlines expire in order, never early, and not once deleted", async () => {
  const deadlines = new Deadlines();
  const expired = [];
  const items = [0, 1, 2, 3, 4].map((index) => ({
    deadlineMs: performance.now() + 10 * index,
    expire(nowMs) {
      expired.push([index, nowMs >= this.deadlineMs]);
    },
  }));
  for (const item of items) deadlines.add(item);
  for (const index of [0, 2, 2, 4]) deadlines.delete(items[index]);
  await expect
    .poll(() => expired)
    .toEqual([
      [1, true],
      [3, true],
    ]);
});
