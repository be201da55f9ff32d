import { setTimeout as sleep } from "node:timers/promises";
import { test } from "vitest";
import { runningTest } from "./context.js";

/** Tests that all began at once would stall the event loop that they share with their servers. */
const STAGGER_MS = 100;
const MAX_STAGGERS = 10;
let lastStart = Promise.resolve();

/** Waits a moment, and longer while the tests that have begun keep the loop busy. */
async function lull() {
  for (let waits = 0; waits < MAX_STAGGERS; waits++) {
    const before = performance.eventLoopUtilization();
    await sleep(STAGGER_MS);
    if (performance.eventLoopUtilization(before).utilization < 0.6) return;
  }
}

/** A test that mostly waits, and so runs beside the others in its file. */
export function waiting(name, body) {
  test.concurrent(name, async (context) => {
    lastStart = lastStart.then(lull);
    await lastStart;
    await runningTest.run(context, body, context);
  });
}

/** A test that runs with nothing beside it. */
export const alone = (name, body) =>
  test(name, (context) => runningTest.run(context, body, context));
