import { expect, test } from "vitest";
import { score } from "./score.js";

test("two hundred worlds get the verdicts that they deserve", async () => {
  const found = await score(1, 200);
  const { healthy, faulty, stalled, searches } = found;
  expect([healthy, faulty, stalled, searches].map(({ length }) => length > 3)).not.toContain(false);
  for (const wrong of ["falsePasses", "blamedForOurStall", "searchesOverAndSure"])
    expect(found[wrong], wrong).toEqual([]);
  expect(found.falseFails.length).toBeLessThanOrEqual(0.01 * healthy.length);
  expect(found.inconclusive.length).toBeLessThanOrEqual(0.05 * healthy.length);
  expect(found.searchesOff.length).toBeLessThanOrEqual(0.05 * searches.length);
}, 240_000);
