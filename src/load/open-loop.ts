import type { ClientSlot } from "./client-slot.ts";
import type { Loop } from "./driver.ts";
import { arrivals } from "./schedule.ts";

/** Catching up must leave room to read replies, or their latency would be our own. */
const MAX_BATCH = 256;
const SLEPT_MS = 5000;
const MAX_SLEEP_MS = 60_000;

/** Starts each flow when it is due, however slow the target is. */
export const openLoop: Loop = ({ load, part, slots, startMs, startFlow }, onDone) => {
  const schedule = arrivals(load, part);
  let next = schedule.next();
  let turn = 0;
  let expectedMs = Infinity;
  let timer: NodeJS.Timeout | undefined;
  let isStopped = false;

  const release = (): void => {
    if (isStopped) return;
    const elapsedMs = performance.now() - startMs;
    // The users of a time that we slept through are not sent all at once when we wake.
    if (elapsedMs - expectedMs > SLEPT_MS && load.count === undefined) {
      while (!next.done && next.value.dueMs < elapsedMs) next = schedule.next();
    }
    expectedMs = elapsedMs;
    for (let batch = 0; !next.done && next.value.dueMs <= elapsedMs; batch++) {
      if (batch === MAX_BATCH) {
        setImmediate(release);
        return;
      }
      const slot = slots[turn++ % slots.length] as ClientSlot;
      startFlow(next.value.flowNumber, slot, startMs + next.value.dueMs);
      next = schedule.next();
    }
    const waitMs = startMs + (next.done ? next.value : next.value.dueMs) - performance.now();
    // With -n at a very low rate, the rest of the last interval is not worth waiting for.
    if (next.done && (waitMs <= 0 || (load.durationMs === undefined && waitMs > 1000))) onDone();
    else {
      const sleepMs = Math.max(1, Math.min(MAX_SLEEP_MS, Math.ceil(waitMs)));
      expectedMs += sleepMs;
      timer = setTimeout(release, sleepMs);
    }
  };
  release();
  return () => {
    isStopped = true;
    clearTimeout(timer);
  };
};
