import type { JsonObject } from "../core/json.ts";
import { within } from "../core/waiting.ts";
import { Call } from "./call.ts";
import type { Endpoint } from "./endpoint.ts";

/** Enough for a cancellation to cross any network, and short enough to wait for at the end. */
const FLUSH_MS = 1000;

/** A session's notifications and answers that the server has yet to accept. */
export class Notes {
  readonly #open = new Map<Call, Promise<Call>>();
  readonly #cancels = new Set<Promise<Call>>();
  chars = 0;

  get count(): number {
    return this.#open.size + this.#cancels.size;
  }

  /** The call to send, and a promise of its end. */
  add(endpoint: Endpoint, message: JsonObject): [Call, Promise<Call>] {
    let onSettled: (call: Call) => void = () => {};
    const accepted = new Promise<Call>((resolve) => {
      onSettled = resolve;
    });
    const call = new Call(endpoint, { onSettled });
    call.body = JSON.stringify({ jsonrpc: "2.0", ...message });
    this.#open.set(call, accepted);
    this.chars += call.body.length;
    return [call, accepted];
  }

  /** A task's cancellation is a request, and has to arrive just as a note does. */
  addCancel(answered: Promise<Call>): void {
    this.#cancels.add(answered);
    void answered.then(() => this.#cancels.delete(answered));
  }

  delete(call: Call): void {
    if (this.#open.delete(call)) this.chars -= call.body.length;
  }

  list(): Call[] {
    return [...this.#open.keys()];
  }

  /** Gives them a moment to arrive. */
  async flush(): Promise<void> {
    await within(FLUSH_MS, Promise.all([...this.#open.values(), ...this.#cancels]));
  }
}
