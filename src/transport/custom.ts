import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { type Failure, systemFailure } from "../core/failure.ts";
import type { JsonObject } from "../core/json.ts";
import { StartError } from "../core/start-error.ts";
import { within } from "../core/waiting.ts";
import { tooLarge } from "../io/chunk-buffer.ts";
import { parseReceived } from "../io/nesting.ts";
import type { Inbox, Outgoing, Transport, TransportContext } from "./transport.ts";

/** A transport that never closes must not hold up the end of a run. */
const CLOSE_MS = 2000;

/** A transport of the user's own. */
export interface ModuleTarget {
  kind: "module";
  module: string;
  options: JsonObject;
}

/** The default export of such a module. It is called once for each client's session. */
export type Connect = (peer: Peer) => Channel | Promise<Channel>;

/** mcp-soak's side of a channel. */
export interface Peer {
  /** The target's `options`. */
  options: JsonObject;
  /** Call this with each JSON-RPC message, as soon as it arrives. */
  receive(message: string): void;
  /** Call this when the channel ends. */
  closed(error?: Error): void;
}

export interface Channel {
  send(message: string): unknown;
  close(): unknown;
}

export async function importTransport({ module }: ModuleTarget): Promise<Connect> {
  const load = async () =>
    (await import(pathToFileURL(createRequire(join(process.cwd(), "_")).resolve(module)).href))
      .default;
  const connect = await load().catch(({ message }: Error) => {
    throw new StartError(`Cannot load the transport ${module}: ${message.split("\n")[0]}`);
  });
  if (typeof connect !== "function")
    throw new StartError(
      `The default export of ${module} must be a function that opens a channel.`,
    );
  return connect;
}

const asError = (thrown: unknown): Error =>
  thrown instanceof Error ? thrown : new Error(String(thrown));

/** Times and guards a user's channel. Like stdio, it is one shared stream with no headers. */
export class Custom implements Transport {
  readonly #connect: () => ReturnType<Connect>;
  readonly #inbox: Inbox;
  #opening: Promise<Channel> | undefined;
  #channel: Channel | undefined;

  constructor(
    connect: Connect,
    { options }: ModuleTarget,
    inbox: Inbox,
    { maxMessageBytes }: TransportContext,
  ) {
    this.#inbox = inbox;
    const receive = (message: string) => {
      const atMs = performance.now();
      const text = String(message);
      const bytes = Buffer.byteLength(text);
      if (bytes > maxMessageBytes) inbox.lose(tooLarge(maxMessageBytes), atMs);
      else inbox.receive(parseReceived(text), text, bytes, atMs);
    };
    this.#connect = () => connect({ options, receive, closed: this.#lose });
  }

  async open(): Promise<Failure | undefined> {
    try {
      this.#opening = Promise.resolve().then(this.#connect);
      this.#channel = await this.#opening;
      return undefined;
    } catch (error) {
      return systemFailure("connect", "the transport cannot connect", asError(error));
    }
  }

  send(message: Outgoing): void {
    const atMs = performance.now();
    message.sentMs ??= atMs;
    try {
      const sending = this.#channel?.send(message.body);
      if (sending instanceof Promise) sending.catch(this.#lose);
      if (!message.awaitsResponse) message.settle(undefined, atMs);
    } catch (error) {
      this.#lose(error);
    }
  }

  async close(): Promise<void> {
    await within(
      CLOSE_MS,
      Promise.resolve(this.#opening)
        .then((channel) => channel?.close())
        .catch(() => {}),
    );
  }

  readonly #lose = (error?: unknown): void => {
    this.#inbox.lose(
      {
        kind: "stream-cut",
        reason: "the channel closed",
        detail: error ? asError(error).message : undefined,
      },
      performance.now(),
    );
  };
}
