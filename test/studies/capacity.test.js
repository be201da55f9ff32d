import { expect } from "vitest";
import { capacity } from "../../src/commands/capacity.ts";
import { resultSchema } from "../../src/result/result.ts";
import { waiting } from "../support/concurrent.js";
import { findingOf } from "../support/context.js";
import { response, sendJson, startScripted } from "../support/scripted.js";
import { startWorkers } from "../support/workers.js";

waiting("four workers of 40 ms hold 100 a second, to within 10%, on two threads", async () => {
  const { target } = await startWorkers(4, 40);
  const load = { rate: 80, duration: "500ms", workers: 2 };
  const result = await capacity({ target, tool: "work", load }, { maxRate: 115 });
  expect(resultSchema.parse(result).capacity).toMatchObject({
    limitedBy: "target",
    confirmed: true,
  });
  expect(Math.abs(result.capacity.perSecond - 100)).toBeLessThanOrEqual(10);
  expect(findingOf(result, "capacity").summary).toMatch(/broke first, at 1\d\d\/s: (queue|p99)/);
});

waiting(
  "a step that has plainly failed is stopped, and an interrupted search does not pass",
  async () => {
    const { target } = await startScripted(({ id }, out) =>
      sendJson(out, response(id, { content: [], isError: true })),
    );
    const stop = new AbortController();
    const result = await capacity(
      { target, tool: "work", load: { rate: 50, duration: "4s" } },
      { signal: stop.signal, onProgress: ({ kind }) => kind === "done" && stop.abort() },
    );
    const [step] = result.capacity.steps;
    expect([step.stoppedEarly, step.broke[0].id]).toEqual([true, "errors < 1%"]);
    expect(step.run.durationMs).toBeLessThan(3000);
    expect(result).toMatchObject({ verdict: "inconclusive", capacity: { confirmed: false } });
  },
);
