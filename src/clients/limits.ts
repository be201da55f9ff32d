import { isObject, type JsonObject, valueAt } from "../core/json.ts";
import { formatCount, formatMs } from "../core/units.ts";
import type { Profile } from "./profile.ts";

export const TIME_LIMITS = ["firstByteMs", "silenceMs", "totalMs"] as const;
export const LIMITS = ["startMs", ...TIME_LIMITS, "resultChars", "resultTokens"] as const;
export type Limit = (typeof LIMITS)[number];

/** The usual rule for English prose. JSON, code and other languages take more tokens. */
export const CHARS_PER_TOKEN = 4;
export const estimateTokens = (chars: number): number => Math.round(chars / CHARS_PER_TOKEN);

/** How far Claude Code lets a tool raise its own limit. */
const MAX_DECLARED_CHARS = 500_000;

/** The instants of a call that a client's timers see. */
export interface Clocked {
  releasedMs: number;
  /** How long it waited for a session, a list or its turn, before any timer of its own began. */
  heldMs?: number | undefined;
  headersMs?: number | undefined;
  firstEventMs?: number | undefined;
  lastEventMs?: number | undefined;
  longestGapMs?: number;
}

/** A limit, and by how much it was passed. The excess is negative while there is room. */
export interface Overrun {
  limit: Limit;
  value: number;
  excess: number;
}

/** One client's limits on one kind of call. */
export class CallLimits {
  readonly client: string;
  /** A call that is within these two is within every limit. */
  readonly leastMs: number;
  readonly mostChars: number;
  readonly #times: [(typeof TIME_LIMITS)[number], number][];
  readonly #size: Omit<Overrun, "excess"> | undefined;
  readonly #progressExtends: boolean;

  /** Only the result of a `tool` is cut. */
  constructor(profile: Profile, isHttp: boolean, tool?: JsonObject) {
    this.client = profile.name;
    this.#progressExtends = profile.progressExtends === true;
    this.#times = TIME_LIMITS.flatMap((limit) => {
      const ms = isHttp || limit === "totalMs" ? profile[limit] : null;
      return typeof ms === "number" ? [[limit, ms]] : [];
    });
    this.leastMs = Math.min(...this.#times.map(([, ms]) => ms));
    this.#size = tool && sizeLimit(profile, tool);
    this.mostChars = this.#size ? charsOf(this.#size) : Infinity;
  }

  /** Of the timers, the one that ran out first or will run out next. */
  timerAt(call: Clocked, nowMs: number): Overrun | undefined {
    const startMs = call.releasedMs + (call.heldMs ?? 0);
    const { firstEventMs = nowMs, lastEventMs = nowMs, longestGapMs = 0 } = call;
    const silenceMs = Math.max(firstEventMs - startMs, longestGapMs, nowMs - lastEventMs);
    const spansMs = {
      firstByteMs: (call.headersMs ?? firstEventMs) - startMs,
      silenceMs,
      totalMs: this.#progressExtends ? silenceMs : nowMs - startMs,
    };
    return this.#times
      .map(([limit, value]) => ({ limit, value, excess: spansMs[limit] - value }))
      .sort((a, b) => b.excess - a.excess)[0];
  }

  cutOf(textChars: number): Overrun | undefined {
    const excess = textChars - this.mostChars;
    return this.#size && excess > 0 ? { ...this.#size, excess } : undefined;
  }
}

const charsOf = ({ limit, value }: Omit<Overrun, "excess">): number =>
  limit === "resultTokens" ? value * CHARS_PER_TOKEN : value;

function sizeLimit(profile: Profile, tool: JsonObject): Omit<Overrun, "excess"> | undefined {
  const declared = profile.resultCharsKey && valueAt(tool, ["_meta", profile.resultCharsKey]);
  if (typeof declared === "number" && declared > 0)
    return { limit: "resultChars", value: Math.min(declared, MAX_DECLARED_CHARS) };
  return (["resultChars", "resultTokens"] as const)
    .flatMap((limit) => (profile[limit] ? { limit, value: profile[limit] } : []))
    .sort((a, b) => charsOf(a) - charsOf(b))[0];
}

/** What a model would read of a tool's result. Images and sound are not text. */
export function textCharsOf(
  { content, structuredContent }: JsonObject,
  wholeChars: number,
): number {
  let chars = 0;
  for (const block of Array.isArray(content) ? content : []) {
    const text = isObject(block) && (block.text ?? valueAt(block, ["resource", "text"]));
    if (typeof text === "string") chars += text.length;
  }
  try {
    return chars || (JSON.stringify(structuredContent)?.length ?? 0);
  } catch {
    // Too deep to write out again, and then it is nearly all of the reply.
    return wholeChars;
  }
}

/** What a call or a handshake did, as in `took over 5 s`. */
export function describeOverrun({ limit, value }: Omit<Overrun, "excess">): string {
  switch (limit) {
    case "firstByteMs":
      return `got no first byte within ${formatMs(value)}`;
    case "silenceMs":
      return `went silent for over ${formatMs(value)}`;
    case "resultChars":
      return `returned over ${formatCount(value)} characters`;
    case "resultTokens":
      return `returned over an estimated ${formatCount(value)} tokens`;
    default:
      return `took over ${formatMs(value)}`;
  }
}
