/** A seeded source of luck, which shares no code with the product's. */
export class Dice {
  #state;

  constructor(seed) {
    this.#state = (seed % 2147483646) + 1;
    for (let turn = 0; turn < 4; turn++)
      this.#state = 1 + Math.floor(Math.abs((Math.sin(this.#state) * 1e4) % 1) * 2147483645);
  }

  /** From 0 to 1, by Lehmer's generator. */
  next() {
    this.#state = (this.#state * 48271) % 2147483647;
    return this.#state / 2147483647;
  }

  between = (least, most) => least + (most - least) * this.next();
  /** Evenly over the orders of magnitude. */
  scale = (least, most) => least * (most / least) ** this.next();
  whole = (least, most) => Math.floor(this.between(least, most + 1));
  chance = (share) => this.next() < share;
  pick = (...options) => options[this.whole(0, options.length - 1)];
  normal = () => Math.sqrt(-2 * Math.log(this.next())) * Math.cos(2 * Math.PI * this.next());
}
