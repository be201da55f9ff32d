import { expect, test } from "vitest";
import { scoreCauses } from "./cause-score.js";

// `npm run bench -- causes` tries many more, from any seed.
test("each planted cause is named, and no other", async () => {
  const { planted, missed, wrong } = await scoreCauses(0, 39);
  expect(new Set(planted.map(({ name }) => name)).size).toBe(13);
  expect({ missed, wrong }).toEqual({ missed: [], wrong: [] });
  const lostSessions = planted.filter(({ name }) => /cancellation|renewal/.test(name));
  expect(lostSessions.filter(({ hasRestart }) => hasRestart)).toEqual([]);
});
