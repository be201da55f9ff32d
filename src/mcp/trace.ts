import type { Failure } from "../core/failure.ts";
import { shorten } from "../core/text.ts";
import type { Secrets } from "../secrets/secrets.ts";
import type { Request } from "./request.ts";

/** A trace is for a person to read, so it has the start of a run and its first failures. */
const [FIRST_EXCHANGES, FAILED_EXCHANGES] = [50, 200];
/** With these, a whole trace stays within some tens of megabytes. */
const [MAX_LINES, MAX_LINE_CHARS] = [40, 4000];
/** Longer than what is written, so that a secret on the edge is still recognised. */
const KEPT_LINE_CHARS = 4 * MAX_LINE_CHARS;

interface TracedCall {
  request: Request | undefined;
  failure: Failure | undefined;
  releasedMs: number;
  endMs: number;
}

/** What passed on the wire for one call, within bounds. */
export class Transcript {
  readonly lines: { atMs: number; what: string; text: string }[] = [];

  readonly log = (what: string, text: string): void => {
    // The last line is kept, since it is usually the one that explains the outcome.
    if (this.lines.length === MAX_LINES) this.lines.pop();
    this.lines.push({ atMs: performance.now(), what, text: text.slice(0, KEPT_LINE_CHARS) });
  };
}

/** Chooses the exchanges worth keeping, and hands each over as one line of JSON with no secret. */
export class Trace {
  readonly write: (line: string) => void;
  #seen = 0;
  #failed = 0;

  constructor(write: (line: string) => void) {
    this.write = write;
  }

  /** Opening many clients must not use up the room for the first calls. */
  restart(): void {
    this.#seen = 0;
  }

  add(call: TracedCall, { lines }: Transcript, secrets: Secrets): void {
    const { failure, releasedMs, endMs } = call;
    const isFirst = this.#seen++ < FIRST_EXCHANGES;
    if (!isFirst && (failure === undefined || this.#failed++ >= FAILED_EXCHANGES)) return;
    const since = (atMs: number) => Math.round((atMs - releasedMs) * 1000) / 1000;
    const entry = {
      at: new Date(performance.timeOrigin + releasedMs).toISOString(),
      method: call.request?.spec.method,
      outcome: failure?.kind ?? "ok",
      message: failure && secrets.describe(failure),
      latencyMs: since(endMs),
      wire: lines.map(({ atMs, what, text }) => ({
        ms: since(atMs),
        [what]: shorten(secrets.scrub(text), MAX_LINE_CHARS),
      })),
    };
    this.write(`${JSON.stringify(entry)}\n`);
  }
}
