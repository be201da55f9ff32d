import type { ResponseHeaders } from "./types.ts";

/** Headers as undici read them. Few are ever asked for, so none is decoded before it is. */
export class RawHeaders implements ResponseHeaders {
  readonly #raw: Buffer[];

  constructor(raw: Buffer[]) {
    this.#raw = raw;
  }

  get(lowerCaseName: string): string | undefined {
    const raw = this.#raw;
    for (let at = 0; at < raw.length; at += 2) {
      if (isNamed(raw[at], lowerCaseName)) return raw[at + 1]?.toString("latin1");
    }
    return undefined;
  }

  entries(): [name: string, value: string][] {
    const texts = this.#raw.map((bytes) => bytes.toString("latin1"));
    return pairs(texts).map(([name, value]) => [name.toLowerCase(), value]);
  }
}

function isNamed(bytes: Buffer | undefined, lowerCaseName: string): boolean {
  if (bytes?.length !== lowerCaseName.length) return false;
  for (let at = 0; at < bytes.length; at++) {
    if (((bytes[at] ?? 0) | 0x20) !== (lowerCaseName.charCodeAt(at) | 0x20)) return false;
  }
  return true;
}

/** A flat list of names and values, as pairs. */
export const pairs = (headers: readonly string[]): [name: string, value: string][] =>
  Array.from({ length: headers.length / 2 }, (_, at) => [
    headers[2 * at] ?? "",
    headers[2 * at + 1] ?? "",
  ]);

export const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;

/** `text/event-stream` from `Text/Event-Stream; charset=utf-8`. */
export function mediaType(headers: ResponseHeaders): string {
  const value = headers.get("content-type") ?? "";
  if (value === "application/json" || value === "text/event-stream") return value;
  const end = value.indexOf(";");
  return (end < 0 ? value : value.slice(0, end)).trim().toLowerCase();
}
