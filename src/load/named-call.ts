import type { Failure } from "../core/failure.ts";
import { Call } from "../mcp/call.ts";

/** A named client's call, which says when it is over and can outlive one session. */
export class NamedCall extends Call {
  #onOver = () => {};
  /** Resolves when it settles or is cancelled. */
  readonly over = new Promise<void>((resolve) => {
    this.#onOver = resolve;
  });
  #onRefused: (() => void) | undefined;

  /** Resolves if the server refuses its session. The call then stays open, to be sent again. */
  refusal(): Promise<void> {
    return new Promise((resolve) => {
      this.#onRefused = resolve;
    });
  }

  override settle(failure: Failure | undefined, atMs: number): void {
    const onRefused = this.#onRefused;
    const isRefused = failure?.kind === "session-lost" && failure.status !== undefined;
    if (onRefused === undefined || !isRefused || this.isSettled) {
      super.settle(failure, atMs);
      return;
    }
    this.#onRefused = undefined;
    // The session learns of its loss from the failure of a call that it lets go.
    Object.assign(this, { failure, endMs: atMs });
    this.releaseCarrier(false);
    this.owner?.forget(this);
    Object.assign(this, { failure: undefined, owner: undefined, headersMs: undefined });
    Object.assign(this, { httpRequest: undefined, responseHeaders: undefined });
    onRefused();
  }

  override abandon(): void {
    super.abandon();
    this.#onOver();
  }
}
