/** `earlier` and `later` belong to the `Deadlines` that holds the item. */
export interface Expiring {
  readonly deadlineMs: number;
  earlier: Expiring | undefined;
  later: Expiring | undefined;
  expire(nowMs: number): void;
}

/**
 * One timer for any number of deadlines, which must be added in the order they fall due. It is a
 * linked list because a busy Set keeps what it has deleted alive until a full collection.
 */
export class Deadlines {
  #first: Expiring | undefined;
  #last: Expiring | undefined;
  #armed = false;

  add(item: Expiring): void {
    item.earlier = this.#last;
    if (this.#last === undefined) this.#first = item;
    else this.#last.later = item;
    this.#last = item;
    if (!this.#armed) this.#arm(item.deadlineMs);
  }

  delete(item: Expiring): void {
    const { earlier, later } = item;
    if (earlier !== undefined) earlier.later = later;
    else if (this.#first === item) this.#first = later;
    if (later !== undefined) later.earlier = earlier;
    else if (this.#last === item) this.#last = earlier;
    item.earlier = undefined;
    item.later = undefined;
  }

  #arm(deadlineMs: number): void {
    this.#armed = true;
    // Immediates run after I/O is read, so a reply that waited on our own stall still counts.
    const readThenExpire = () => setImmediate(this.#expire, performance.now());
    setTimeout(readThenExpire, Math.max(1, deadlineMs - performance.now())).unref();
  }

  readonly #expire = (cutoffMs: number): void => {
    for (let item = this.#first; item && item.deadlineMs <= cutoffMs; item = this.#first) {
      this.delete(item);
      item.expire(performance.now());
    }
    this.#armed = false;
    if (this.#first !== undefined) this.#arm(this.#first.deadlineMs);
  };
}
