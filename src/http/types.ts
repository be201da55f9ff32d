import type { Failure } from "../core/failure.ts";

export interface OAuth {
  clientId: string;
  clientSecret?: string | undefined;
  /** PEM, or a file of it. */
  privateKey?: string | undefined;
  refreshToken?: string | undefined;
  /** Found from the server's 401 unless given. */
  tokenUrl?: string | undefined;
  scope?: string | undefined;
  audience?: string | undefined;
}

/** A way to get tokens. A fixed one is just a header. */
export type Auth = { command: string[] } | OAuth;

/** How to reach an HTTP target. Plain data. */
export interface HttpTarget {
  url: string;
  headers: Record<string, string>;
  cookies: boolean;
  insecure: boolean;
  /** Over TLS by ALPN, and in cleartext by prior knowledge. */
  http2?: boolean | undefined;
  /** A file of PEM certificates to trust in place of the usual ones. */
  cacert?: string | undefined;
  /** A client certificate and its key: PEM, or files of it. */
  cert?: string | undefined;
  key?: string | undefined;
  auth?: Auth | undefined;
  proxy?: string | undefined;
  /** A response header, in lower case, that names the backend which answered. */
  instanceHeader?: string | undefined;
  resolve: { host: string; port: number; address: string }[];
}

export interface HttpRequest {
  method: "GET" | "POST" | "DELETE" | "OPTIONS";
  path: string;
  /** Lower-case names and their values, in turn. Pass the same array again where nothing changed. */
  headers: readonly string[];
  body?: string | undefined;
  /** Takes a connection of its own, which leaves the warm ones to calls. */
  longLived?: boolean;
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
  /** Decoded bytes. */
  onData(chunk: Buffer, atMs: number): void;
  onEnd(atMs: number): void;
  onError(failure: Failure, atMs: number): void;
}

export interface Exchange {
  /** Closes the connection. A request that has not been written yet never will be. */
  abort(): void;
  /** Discards the rest of the response, so that its connection can be used again if it ends soon. */
  drain(): void;
}
