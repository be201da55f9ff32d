import type { FlowEnded, Loop } from "./driver.ts";
import { levelAt, rampsOf, shareOf } from "./schedule.ts";

/** How often a ramp sets more clients to work. */
const RAMP_STEP_MS = 10;
/** Its multiples, less their whole part, fill 0 to 1 evenly however many are taken. */
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

/** Each client starts a flow when its last one ends. Stages change how many clients are at work. */
export const closedLoop: Loop = ({ load, part, slots, startMs, pauseMs, startFlow }, onDone) => {
  const ramps = rampsOf(load, load.startingClients ?? load.clients);
  const endMs = startMs + (load.durationMs ?? Infinity);
  const flowLimit = shareOf(load.count ?? Infinity, part);
  const started = { warmUp: 0, measured: 0 };
  const numberOf = (nth: number) => part.index + nth * part.count;
  let atWork = 0;
  let isStopped = false;

  const stop = (): void => {
    isStopped = true;
    clearInterval(ramping);
    for (const { arriving } of workers) clearTimeout(arriving);
  };
  const finish = (): void => {
    stop();
    onDone();
  };

  const workers = slots.map((slot, index) => {
    const worker = {
      isResting: true,
      arriving: undefined as NodeJS.Timeout | undefined,
      /** Users who pause are at every point of their flow at any time, so they do not begin as one. */
      arrive(nowMs: number): void {
        const waitMs = pauseMs * ((slot.number * GOLDEN_RATIO) % 1);
        worker.isResting = false;
        if (waitMs === 0) worker.next(nowMs);
        else worker.nextAfter(nowMs, waitMs);
      },
      nextAfter(nowMs: number, waitMs: number): void {
        if (isStopped) return;
        worker.arriving = setTimeout(worker.next, Math.ceil(waitMs) + 1, nowMs + waitMs);
      },
      next(dueMs: number): void {
        worker.isResting = index >= atWork;
        if (isStopped || worker.isResting) return;
        if (dueMs < startMs) startFlow(-1 - numberOf(started.warmUp++), slot, dueMs, onEnded);
        else if (dueMs >= endMs || started.measured >= flowLimit) finish();
        else startFlow(numberOf(started.measured++), slot, dueMs, onEnded);
      },
    };
    const onEnded: FlowEnded = (atMs, succeeded, pausesLeftMs) => {
      if (succeeded) worker.next(atMs);
      // A failure makes no user quicker, or a few refusals would turn into a flood.
      else if (pausesLeftMs > 0) worker.nextAfter(atMs, pausesLeftMs);
      // A call can fail without any I/O, and starting the next at once would never let the loop turn.
      else setImmediate(worker.next, atMs);
    };
    return worker;
  });

  const ramp = (): void => {
    const nowMs = performance.now();
    if (nowMs >= endMs || started.measured >= flowLimit) {
      finish();
      return;
    }
    const before = atWork;
    atWork = shareOf(Math.round(levelAt(ramps, nowMs - startMs)), part);
    for (const worker of workers.slice(before, atWork)) if (worker.isResting) worker.arrive(nowMs);
  };
  const ramping = setInterval(ramp, RAMP_STEP_MS);
  ramp();
  return stop;
};
