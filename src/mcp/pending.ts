import type { Call } from "./call.ts";

/** A session's unanswered calls. Most often there is one, and it is spared the cost of the maps. */
export class Pending {
  #one: Call | undefined;
  #more: { byId: Map<unknown, Call>; byToken: Map<unknown, Call> } | undefined;

  get count(): number {
    return (this.#one === undefined ? 0 : 1) + (this.#more?.byId.size ?? 0);
  }

  add(call: Call): void {
    if (this.#one === undefined) this.#one = call;
    else {
      this.#more ??= { byId: new Map(), byToken: new Map() };
      this.#more.byId.set(call.id, call);
      this.#more.byToken.set(call.progressToken, call);
    }
  }

  delete(call: Call): void {
    if (this.#one === call) this.#one = undefined;
    else if (this.#more?.byId.delete(call.id)) this.#more.byToken.delete(call.progressToken);
  }

  withId(id: unknown): Call | undefined {
    return this.#one !== undefined && this.#one.id === id ? this.#one : this.#more?.byId.get(id);
  }

  withToken(token: unknown): Call | undefined {
    const one = this.#one;
    const call =
      one !== undefined && one.progressToken === token ? one : this.#more?.byToken.get(token);
    return call?.request?.spec.tracksProgress ? call : undefined;
  }

  list(): Call[] {
    return [...(this.#one === undefined ? [] : [this.#one]), ...(this.#more?.byId.values() ?? [])];
  }
}
