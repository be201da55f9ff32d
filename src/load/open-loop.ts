import type { ClientSlot } from "./client-slot.ts";
import type { Loop } from "./driver.ts";
import { arrivals } from "./schedule.ts";

/** Catching up must leave room to read replies, or their latency would be our own. */
const MAX_BATCH = 256;
/** The users of a longer stall of ours are not sent all at once when it ends. */
const SKIPPED_STALL_MS = 5000;
/** A timer cannot wait for weeks. */
const MAX_SLEEP_MS = 60_000;
/** With -n at a very low rate, more than this of the last interval is not worth waiting for. */
const MAX_LAST_WAIT_MS = 1000;

/** Starts each flow when it is due, however slow the target is. */
export const openLoop: Loop = ({ load, part, slots, startMs, stalls, startFlow }, onDone) => {
  const schedule = arrivals(load, part);
  let next = schedule.next();
  let turn = 0;
  let lastMs = performance.now();
  let timer: NodeJS.Timeout | undefined;
  let isStopped = false;

  const release = (): void => {
    if (isStopped) return;
    const elapsedMs = performance.now() - startMs;
    const stalledMs = stalls.stalledMs(lastMs, startMs + elapsedMs);
    lastMs = startMs + elapsedMs;
    const overdueMs = next.done ? 0 : elapsedMs - next.value.dueMs;
    if (Math.min(stalledMs, overdueMs) > SKIPPED_STALL_MS && load.count === undefined) {
      while (!next.done && next.value.dueMs < elapsedMs) next = schedule.next();
    }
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
    const isOver = waitMs <= 0 || (load.durationMs === undefined && waitMs > MAX_LAST_WAIT_MS);
    if (next.done && isOver) onDone();
    else timer = setTimeout(release, Math.max(1, Math.min(MAX_SLEEP_MS, Math.ceil(waitMs))));
  };
  release();
  return () => {
    isStopped = true;
    clearTimeout(timer);
  };
};
