// Virtual time for a whole process: the global timers and clocks, until `restore`.
import { nextTick } from "node:process";

const EPOCH_MS = Date.parse("2030-01-01T00:00:00Z");
const isBefore = (a, b) => a.atMs < b.atMs || (a.atMs === b.atMs && a.order < b.order);

class Timer {
  isCleared = false;
  constructor(job, isOurs, everyMs) {
    this.job = job;
    this.isOurs = isOurs;
    this.everyMs = everyMs;
    this.atMs = 0;
    this.order = 0;
  }
  unref() {
    return this;
  }
}

export class Clock {
  nowMs = 0;
  /** Our own process is stopped until then. The world goes on. */
  stalledUntilMs = 0;
  #heap = [];
  #order = 0;
  #restorers = [];

  constructor() {
    const timer =
      (isRepeated) =>
      (job, ms = 0, ...args) => {
        const waitMs = Math.max(1, Math.trunc(ms));
        const bound = args.length > 0 ? () => job(...args) : job;
        return this.#add(new Timer(bound, true, isRepeated ? waitMs : 0), waitMs);
      };
    const clear = (one) => {
      if (one) one.isCleared = true;
    };
    this.#replace(globalThis, {
      ...{ setTimeout: timer(false), setInterval: timer(true) },
      ...{ clearTimeout: clear, clearInterval: clear },
      setImmediate: (job, ...args) => this.deliver(0.01, () => job(...args)),
    });
    this.#replace(performance, {
      now: () => this.nowMs,
      eventLoopUtilization: () => ({ active: 0 }),
    });
    this.#replace(process, { cpuUsage: () => ({ user: 0, system: 0 }) });
    this.#replace(Date, { now: () => EPOCH_MS + Math.floor(this.nowMs) });
  }

  /** Something happens in the world. */
  after(ms, job) {
    return this.#add(new Timer(job, false, 0), ms);
  }

  /** Something reaches our process, which must be running to see it. */
  deliver(ms, job) {
    return this.#add(new Timer(job, true, 0), ms);
  }

  /** Lets time pass until the promise settles. */
  async run(promise) {
    let isSettled = false;
    const settled = promise.finally(() => {
      isSettled = true;
    });
    settled.catch(() => {});
    // A tick runs once every promise that can go on has done so.
    const flush = () => new Promise(nextTick);
    for (await flush(); !isSettled; await flush()) {
      if (this.#heap.length === 0) await new Promise(realImmediate);
      else while (this.#heap.length > 0 && !this.#fireNext());
    }
    return settled;
  }

  restore() {
    for (const restore of this.#restorers) restore();
  }

  /** Whether promises may now be waiting. A beat seldom settles one, and the next event is soon enough. */
  #fireNext() {
    const timer = this.#take();
    if (timer.isCleared) return false;
    this.nowMs = timer.atMs;
    if (timer.isOurs && this.nowMs < this.stalledUntilMs) {
      this.#add(timer, this.stalledUntilMs - this.nowMs).atMs = this.stalledUntilMs;
      return false;
    }
    timer.job();
    if (timer.everyMs === 0 || timer.isCleared) return true;
    this.#add(timer, timer.everyMs);
    return false;
  }

  #replace(owner, fakes) {
    for (const [name, fake] of Object.entries(fakes)) {
      const real = owner[name];
      owner[name] = fake;
      this.#restorers.push(() => Object.assign(owner, { [name]: real }));
    }
  }

  #add(timer, ms) {
    const heap = this.#heap;
    timer.atMs = this.nowMs + ms;
    timer.order = this.#order++;
    let at = heap.length;
    for (; at > 0 && isBefore(timer, heap[(at - 1) >> 1]); at = (at - 1) >> 1)
      heap[at] = heap[(at - 1) >> 1];
    heap[at] = timer;
    return timer;
  }

  #take() {
    const heap = this.#heap;
    const [first, last] = [heap[0], heap.pop()];
    let at = 0;
    for (let child = 1; child < heap.length; at = child, child = 2 * at + 1) {
      if (child + 1 < heap.length && isBefore(heap[child + 1], heap[child])) child++;
      if (!isBefore(heap[child], last)) break;
      heap[at] = heap[child];
    }
    if (heap.length > 0) heap[at] = last;
    return first;
  }
}

const realImmediate = setImmediate;
