import type { IncomingHttpHeaders } from "node:http2";
import type { ResponseHeaders } from "./handler.ts";

const USUAL_TYPES = ["application/json", "text/event-stream"];

/** Headers as undici read them. Few are ever asked for, so none is decoded before it is. */
export class RawHeaders implements ResponseHeaders {
  readonly #raw: Buffer[];

  constructor(raw: Buffer[]) {
    this.#raw = raw;
  }

  get(lowerCaseName: string): string | undefined {
    return this.#find(lowerCaseName)?.toString("latin1");
  }

  mediaType(): string {
    const value = this.#find("content-type");
    for (const usual of USUAL_TYPES) if (spells(value, usual)) return usual;
    return mediaTypeOf(value?.toString("latin1"));
  }

  entries(): [name: string, value: string][] {
    const texts = this.#raw.map((bytes) => bytes.toString("latin1"));
    return pairs(texts).map(([name, value]) => [name.toLowerCase(), value]);
  }

  #find(lowerCaseName: string): Buffer | undefined {
    const raw = this.#raw;
    for (let at = 0; at < raw.length; at += 2)
      if (spells(raw[at], lowerCaseName)) return raw[at + 1];
    return undefined;
  }
}

function spells(bytes: Buffer | undefined, lowerCase: string): boolean {
  if (bytes?.length !== lowerCase.length) return false;
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at] ?? 0;
    const isCapital = byte >= 0x41 && byte <= 0x5a;
    if ((isCapital ? byte + 0x20 : byte) !== lowerCase.charCodeAt(at)) return false;
  }
  return true;
}

/** Headers as `node:http2` gives them. */
export class ParsedHeaders implements ResponseHeaders {
  readonly #headers: IncomingHttpHeaders;

  constructor(headers: IncomingHttpHeaders) {
    this.#headers = headers;
  }

  get(lowerCaseName: string): string | undefined {
    return this.#headers[lowerCaseName]?.toString();
  }

  mediaType(): string {
    return mediaTypeOf(this.get("content-type"));
  }

  entries(): [name: string, value: string][] {
    const named = Object.entries(this.#headers).filter(([name]) => name[0] !== ":");
    return named.flatMap(([name, values = []]) =>
      [values].flat().map((value): [string, string] => [name, value]),
    );
  }
}

const mediaTypeOf = (contentType = ""): string =>
  contentType.split(";", 1)[0]?.trim().toLowerCase() ?? "";

/** A flat list of names and values, as pairs. */
export const pairs = (headers: readonly string[]): [name: string, value: string][] =>
  Array.from({ length: headers.length / 2 }, (_, at) => [
    headers[2 * at] ?? "",
    headers[2 * at + 1] ?? "",
  ]);

export const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
