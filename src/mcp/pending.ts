import type { Call } from "./call.ts";

/** A session's unanswered calls. Most often there is one, and it is spared the cost of the maps. */
export class Pending {
  #one: Call | undefined;
  readonly #byId = new Map<unknown, Call>();
  readonly #byToken = new Map<unknown, Call>();

  get isEmpty(): boolean {
    return this.#one === undefined && this.#byId.size === 0;
  }

  add(call: Call): void {
    if (this.#one === undefined) this.#one = call;
    else {
      this.#byId.set(call.id, call);
      this.#byToken.set(call.progressToken, call);
    }
  }

  delete(call: Call): void {
    if (this.#one === call) this.#one = undefined;
    else if (this.#byId.delete(call.id)) this.#byToken.delete(call.progressToken);
  }

  withId(id: unknown): Call | undefined {
    return this.#one !== undefined && this.#one.id === id ? this.#one : this.#byId.get(id);
  }

  withToken(token: unknown): Call | undefined {
    const one = this.#one;
    const call = one !== undefined && one.progressToken === token ? one : this.#byToken.get(token);
    return call?.request?.spec.tracksProgress ? call : undefined;
  }

  list(): Call[] {
    return [...(this.#one === undefined ? [] : [this.#one]), ...this.#byId.values()];
  }
}
