export interface Expiring {
  readonly deadlineMs: number;
  expire(nowMs: number): void;
}

/** One timer for any number of deadlines, which must be added in the order they fall due. */
export class Deadlines {
  readonly #waiting = new Set<Expiring>();
  #armed = false;

  add(item: Expiring): void {
    this.#waiting.add(item);
    if (!this.#armed) this.#arm(item.deadlineMs);
  }

  delete(item: Expiring): void {
    this.#waiting.delete(item);
  }

  #arm(deadlineMs: number): void {
    this.#armed = true;
    // Immediates run after I/O is read, so a reply that waited on our own stall still counts.
    const readThenExpire = () => setImmediate(this.#expire, performance.now());
    setTimeout(readThenExpire, Math.max(1, deadlineMs - performance.now())).unref();
  }

  readonly #expire = (cutoffMs: number): void => {
    for (const item of this.#waiting) {
      if (item.deadlineMs > cutoffMs) {
        this.#arm(item.deadlineMs);
        return;
      }
      this.#waiting.delete(item);
      item.expire(performance.now());
    }
    this.#armed = false;
  };
}
