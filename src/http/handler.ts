import type { Failure } from "../core/failure.ts";

export interface HttpRequest {
  method: "GET" | "POST" | "DELETE" | "OPTIONS";
  path: string;
  /** Lower-case names and their values, in turn. Pass the same array again where nothing changed. */
  headers: readonly string[];
  /** Those that change on every call, in the same form. Each replaces any other of its name. */
  callHeaders?: readonly string[] | undefined;
  /** The user's fresh headers are among them already. */
  isFilled?: boolean;
  body?: string | undefined;
  /** Takes a connection of its own, which leaves the warm ones to calls. */
  longLived?: boolean;
  /** How many led to it. */
  redirects?: number;
}

export interface ResponseHeaders {
  get(lowerCaseName: string): string | undefined;
  /** `text/event-stream` from `Text/Event-Stream; charset=utf-8`. */
  mediaType(): string;
  entries(): [name: string, value: string][];
}

/** Hears one exchange. `onEnd` or `onError` comes last; after an abort or a drain, nothing does. */
export interface HttpHandler {
  onSent(atMs: number): void;
  onHeaders(status: number, headers: ResponseHeaders, atMs: number): void;
  /** The decoded bytes of one read, which it may keep. `isLast` where the end came in that read too. */
  onData(chunk: Buffer, atMs: number, isLast?: boolean): void;
  onEnd(atMs: number): void;
  onError(failure: Failure, atMs: number): void;
}

export interface Exchange {
  /** Closes the connection. A request that has not been written yet never will be. */
  abort(): void;
  /** Discards the rest of the response, so that its connection can be used again if it ends soon. */
  drain(): void;
}
