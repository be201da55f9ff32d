import type { Failure } from "../core/failure.ts";
import type { Notify } from "../core/notice.ts";
import type { HttpRequest, ResponseHeaders } from "../http/handler.ts";
import type { Meter } from "../io/meter.ts";
import type { Secrets } from "../secrets/secrets.ts";

/** A JSON-RPC message on its way out. The transport stamps it and says what became of it. */
export interface Outgoing {
  readonly body: string;
  /** The `Mcp-*` headers that mirror the body, in the era that has them. */
  readonly routingHeaders: readonly string[] | undefined;
  /** False for notifications and answers, which are done once they are accepted. */
  readonly awaitsResponse: boolean;
  sentMs: number | undefined;
  headersMs: number | undefined;
  /** Set when its own stream ends without the response. */
  lastByteMs: number | undefined;
  /** The backend that answered, where the user has said which header names it. */
  instance: string | undefined;
  /** The W3C trace that it starts. */
  readonly traceparent?: string | undefined;
  /** Set on HTTP, and read only for the few calls that are slow or fail. */
  httpRequest?: HttpRequest | undefined;
  responseHeaders?: ResponseHeaders | undefined;
  receivedBytes?: number;
  /** Set by a transport that holds something for this message. */
  carrier: Carrier | undefined;
  /** Present while a trace is kept. */
  readonly log: ((what: string, text: string) => void) | undefined;
  settle(failure: Failure | undefined, atMs: number): void;
}

export interface Carrier {
  /** The message needs nothing more, because it was answered or because it was given up. */
  release(wasAnswered: boolean): void;
}

export interface StreamEnd {
  openedMs: number;
  lastByteMs: number;
  atMs: number;
  status: number;
  /** The server ended it as the protocol allows, or never offered it. */
  wasAsked: boolean;
}

/** Where a transport delivers. */
export interface Inbox {
  /** Hears of the long-lived stream. A GET with no answer after a while has started too: a proxy may hold its headers. */
  streams?: { onStart(): void; onEnd(end: StreamEnd): void } | undefined;
  /** `via` is the message whose own HTTP response carried this one; shared streams have none. */
  receive(message: unknown, text: string, bytes: number, atMs: number, via?: Outgoing): void;
  /** The shared stream or the process is gone, and no pending call will be answered. */
  lose(failure: Failure, atMs: number): void;
}

export interface TransportContext {
  maxMessageBytes: number;
  secrets: Secrets;
  notify: Notify;
  meter?: Meter | undefined;
}

/** Carries the messages of one session. */
export interface Transport {
  /** Whether the server issued a session, where it has the choice. */
  readonly hasSession?: boolean;
  /** Resolves once messages can be sent, or with the reason that they cannot. */
  open(): Promise<Failure | undefined>;
  send(message: Outgoing): void;
  /** `initialize` agreed on this revision. */
  adopt?(protocolVersion: string): void;
  /** The handshake is over: open the stream for messages that belong to no call. */
  listen?(onOpen?: () => void): void;
  /** Closes a process's input, and does no more. Resolves if the process then exits. */
  endInput?(): Promise<true>;
  /** With `politely`, the server is told that the session is over. */
  close(politely: boolean): Promise<void>;
}
