import type { HttpRequest } from "./handler.ts";
import { HEADER_NAME } from "./headers.ts";
import type { Route } from "./route.ts";

/** No CR or LF above all, with which a value could start a header or a request of its own. */
const HEADER_VALUE = /^[\t -~\x80-\xff]*$/;
const PATH = /^[!-~]+$/;

/** The part of an HTTP/1.1 request that many calls share, as text of one byte a character. */
export interface RequestHead {
  method: string;
  path: string;
  text: string;
  asksToClose: boolean;
}

const heads = new WeakMap<readonly string[], RequestHead>();

/** It is written once for each list of headers. Throws where a request cannot carry something. */
export function requestHead(
  { url, pathPrefix }: Route,
  { method, path }: HttpRequest,
  headers: readonly string[],
): RequestHead {
  const known = heads.get(headers);
  if (known?.method === method && known.path === path) return known;
  if (!PATH.test(path)) throw new Error("invalid request path");
  const valueIn = (wanted: string) =>
    headers.find((_, at) => at % 2 === 1 && headers[at - 1] === wanted);
  const connection = valueIn("connection");
  const lines = [
    `${method} ${pathPrefix}${path} HTTP/1.1\r\n`,
    valueIn("host") === undefined ? `host: ${url.host}\r\n` : "",
    connection === undefined ? "connection: keep-alive\r\n" : "",
    headerLines(headers),
  ];
  // Joining gives one flat string, which is quicker to copy into each request than a chain of parts.
  const text = lines.join("");
  const head = { method, path, text, asksToClose: /\bclose\b/i.test(connection ?? "") };
  heads.set(headers, head);
  return head;
}

/** Throws where a header cannot be sent. The message does not quote the value, which may be secret. */
export function headerLines(headers: readonly string[]): string {
  let text = "";
  for (let at = 0; at < headers.length; at += 2) {
    const [name = "", value = ""] = [headers[at], headers[at + 1]];
    if (!HEADER_NAME.test(name)) throw new Error("invalid header name");
    if (!HEADER_VALUE.test(value)) throw new Error(`invalid ${name} header`);
    text += `${name}: ${value}\r\n`;
  }
  return text;
}
