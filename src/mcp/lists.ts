import { hash } from "node:crypto";
import { type JsonObject, valueAt } from "../core/json.ts";
import { formatBytes, formatMs } from "../core/units.ts";
import { untilRouted } from "./detect.ts";
import type { Outcome } from "./handshake.ts";
import { malformed, REQUIRED_LIST } from "./judge.ts";
import type { Session } from "./session.ts";

/** Far more than any real list has, and few enough to give up on an endless one in seconds. */
export const MAX_PAGES = 1000;
const MAX_ITEMS = 100_000;

export type Tool = JsonObject & { name: string };

/** Tells when a list has come round to a page that it gave before. */
export class PageTrail {
  hasRepeated = false;
  readonly #list: string;
  readonly #seen = new Set<string>();

  constructor(method: string) {
    this.#list = REQUIRED_LIST.get(method) ?? "";
  }

  /** A cursor is opaque, and may stay the same while the pages move on, so the first item counts too. */
  isRepeat(result: JsonObject): boolean {
    const [cursor, name, uri] = [["nextCursor"], [this.#list, 0, "name"], [this.#list, 0, "uri"]]
      .map((path) => valueAt(result, path))
      .map((part) => (typeof part === "string" ? part : undefined));
    const mark = hash("sha1", JSON.stringify([cursor, name, uri]));
    this.hasRepeated = this.#seen.size === this.#seen.add(mark).size;
    return this.hasRepeated;
  }
}

/** Every page of a list, which together get the time and the room of one message. */
export async function listAll(
  session: Session,
  method: string,
  trail = new PageTrail(method),
): Promise<Outcome<JsonObject[]>> {
  const { timeoutMs, maxMessageBytes } = session.endpoint;
  const deadlineMs = performance.now() + timeoutMs;
  const pages: JsonObject[][] = [];
  let [items, chars] = [0, 0];
  let cursor: unknown;
  for (;;) {
    const {
      failure,
      result = {},
      resultChars,
      endMs,
    } = await untilRouted(() => session.ask({ method, params: { cursor } }));
    if (failure !== undefined) return { failure };
    if (trail.isRepeat(result)) return { value: pages.flat() };
    const page = result[REQUIRED_LIST.get(method) ?? ""] as JsonObject[];
    pages.push(page);
    items += page.length;
    chars += resultChars;
    cursor = result.nextCursor;
    if (typeof cursor !== "string" && items <= MAX_ITEMS) return { value: pages.flat() };
    const limit =
      (items > MAX_ITEMS && `${MAX_ITEMS} items`) ||
      (pages.length === MAX_PAGES && `${MAX_PAGES} pages`) ||
      (chars > maxMessageBytes && `--max-message (${formatBytes(maxMessageBytes)})`) ||
      (endMs > deadlineMs && `--timeout (${formatMs(timeoutMs)})`);
    if (limit)
      return {
        failure: malformed(`the list does not end within ${limit}`, undefined, "ENDLESS_LIST"),
      };
  }
}

export async function listTools(session: Session): Promise<Outcome<Tool[]>> {
  const { value, failure } = await listAll(session, "tools/list");
  if (failure !== undefined) return { failure };
  return value.every((tool): tool is Tool => typeof tool.name === "string")
    ? { value }
    : { failure: malformed("a tool has no name", undefined, "MALFORMED") };
}
