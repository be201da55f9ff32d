import { randomBytes } from "node:crypto";
import { isObject } from "../core/json.ts";
import type { Request } from "../mcp/request.ts";
import type { Part } from "./schedule.ts";

/** Long enough to search a log for, and within 31 bits, which is all that some servers read. */
const [FIRST_UNIQUE_ID, UNIQUE_IDS] = [1_000_001, 1e9];
/** A prime, so that no round number of clients or steps keeps time with it. */
const SHARED_EVERY = 11;

/** Counts so that no two parts of a run give the same number. */
export function numbering({ index, count }: Part): () => number {
  let given = 0;
  return () => index + count * given++;
}

/**
 * Gives a session's nth request its JSON-RPC id. Most are odd and unique in the run, so that a log
 * search finds one call. Every eleventh is even and the same in all sessions, as the ids of real
 * clients are, or a server that keeps calls by their id alone would pass.
 */
export function requestIds(part: Part): (nth: number) => number {
  const nextNumber = numbering(part);
  return (nth) =>
    nth % SHARED_EVERY === 0
      ? 2 * (nth / SHARED_EVERY)
      : FIRST_UNIQUE_ID + 2 * (nextNumber() % UNIQUE_IDS);
}

/** Starts a sampled W3C trace. No seed repeats it, or two runs would share their traces. */
export function newTraceparent(): string {
  const digits = randomBytes(24).toString("hex");
  return `00-${digits.slice(0, 32)}-${digits.slice(32)}-01`;
}

export function traced(request: Request, traceparent: string): Request {
  const { params = {} } = request.spec;
  const given = isObject(params._meta) ? params._meta : {};
  return request.with({ ...params, _meta: { ...given, traceparent } });
}
