import { unescape as percentDecode } from "node:querystring";
import type { Failure } from "../core/failure.ts";
import { range } from "../core/numbers.ts";
import { printable, shorten } from "../core/text.ts";
import { isPlain, isTokenLike, MASK, mayNameCredential, TELLING_CHARS } from "./credentials.ts";
import { credentialSpans, credentialsInText, isNoWord, maskSpans } from "./in-text.ts";
import { runsOf, spellingsOf } from "./spellings.ts";
import { secretsInUrl } from "./urls.ts";

/** A few lines of a terminal. */
const EXCERPT_CHARS = 300;
/** Enough to hold an excerpt and the whole of any secret that starts inside it. */
const SCANNED_CHARS = 8 * 1024;
/** Hiding anything shorter would riddle ordinary text. */
export const MIN_SECRET_CHARS = 4;
/** A released value stays hidden until at least this much has been released after it. */
const LINGERING_CHARS = 64 * 1024;
/** As many as there can be flows in flight by default, each with a credential that it captured. */
const RECENT_SECRETS = 10_000;
/** More than is matched of any secret, and little enough for all the recent ones to fit in memory. */
const MAX_RECENT_CHARS = 4096;
/** Each costs a pass over the text. Any more are still masked where their shape gives them away. */
const MAX_FOUND_IN_TEXT = 100;

/** Among more than a few secrets, a text is searched only for those of which it holds this much. */
const [FEW_SECRETS, CLUE_CHARS] = [200, 6];

/** A run of either base64 alphabet, as JSON or a URL may escape it. */
const BASE64 = /[\w+/%\\-]{8,}/g;

/** A plain value is left alone, unless its name has to do with credentials. */
export const isWorthHiding = (name: string, value: string): boolean =>
  value.length >= MIN_SECRET_CHARS && (!isPlain(value) || mayNameCredential(name));

/** Values that must reach no output, and the one way to quote text that might echo them. */
export class Secrets {
  /** Counted, since two clients can hold the same value. */
  readonly #held = new Map<string, { holders: number; runs?: string[] }>();
  #released = { older: [] as string[], newer: [] as string[], chars: 0 };
  readonly #recent: (() => void)[] = [];
  #recentCount = 0;

  /** Hides a value until some time after the returned function is called. */
  hold(name: string, value: string): () => void {
    if (!isWorthHiding(name, value)) return () => {};
    const entry = this.#held.get(value) ?? { holders: 0 };
    this.#held.set(value, entry);
    entry.holders++;
    return () => this.#release(value);
  }

  /** A server that echoes `Bearer abc` or `a=1; b=2` may echo only a part. */
  holdWithParts(name: string, value: string): void {
    this.hold(name, value);
    const parts = value.split(/[\s;,"']+/).filter((part) => !/^(bearer|basic|token)$/i.test(part));
    for (const part of parts) {
      this.hold(name, part);
      this.hold(name, part.slice(part.indexOf("=") + 1));
      if (URL.canParse(part)) for (const inner of secretsInUrl(new URL(part))) this.hold(...inner);
    }
  }

  /** For a value that nobody keeps, such as a cookie with no jar. */
  holdBriefly(name: string, value: string): void {
    this.hold(name, value)();
  }

  /** For credentials that come without end, such as a login's. Only the latest stay hidden. */
  holdRecent(value: string): void {
    const slot = this.#recentCount++ % RECENT_SECRETS;
    this.#recent[slot]?.();
    // A slice alone would keep the whole of a huge value alive.
    this.#recent[slot] = this.hold("secret", structuredClone(value.slice(0, MAX_RECENT_CHARS)));
  }

  /**
   * Masks each secret, whether it is whole or cut short, and plain, escaped or in base64. So it does
   * a credential that we were never told of, where the text itself shows it to be one.
   */
  scrub(text: string): string {
    const decoded = (text.match(BASE64) ?? []).map(decodings).join("\n");
    const patterns = this.#patternsFor(`${text}\n${decoded}`, credentialsInText(text));
    const encoded = patterns.filter((secret) => decoded.search(secret) >= 0);
    const masked = patterns
      .reduce((rest, secret) => rest.replace(secret, MASK), text)
      .replace(BASE64, (word) =>
        encoded.some((secret) => decodings(word).search(secret) >= 0) ? MASK : word,
      );
    return maskSpans(masked, credentialSpans(masked));
  }

  /** Foreign text as one short line. Cutting comes last, or half a secret would slip through. */
  excerpt(text: string, length = EXCERPT_CHARS): string {
    return shorten(printable(this.scrub(text.slice(0, SCANNED_CHARS))).trim(), length);
  }

  describe({ reason, detail }: Failure): string {
    const quoted = this.excerpt(detail ?? "");
    return quoted === "" ? reason : `${reason}: ${quoted}`;
  }

  /** What a server said in a session may be quoted after that session has ended. */
  #release(value: string): void {
    const released = this.#released;
    released.newer.push(value);
    released.chars += value.length;
    if (released.chars < LINGERING_CHARS) return;
    for (const old of released.older) {
      const entry = this.#held.get(old);
      if (entry && --entry.holders === 0) this.#held.delete(old);
    }
    this.#released = { older: released.newer, newer: [], chars: 0 };
  }

  /** Of many thousand secrets, only the few that a text may hold are compiled. */
  #patternsFor(text: string, unknown: string[]): RegExp[] {
    const lower = text.toLowerCase();
    const clues = this.#held.size > FEW_SECRETS ? cluesIn(lower) : undefined;
    const found = [...new Set(unknown)].filter(isNoWord).slice(0, MAX_FOUND_IN_TEXT);
    for (const [value, entry] of this.#held) {
      // From a telling length on, a secret is known in any letter case.
      entry.runs ??= runsOf(value.length < TELLING_CHARS ? value : value.toLowerCase());
      const { runs } = entry;
      const clue = runs[0]?.slice(0, CLUE_CHARS).toLowerCase();
      if (clues && clue?.length === CLUE_CHARS && !clues.has(clue)) continue;
      const searched = value.length < TELLING_CHARS ? text : lower;
      if (runs.every((run) => searched.includes(run))) found.push(value);
    }
    const words = [...new Set(text.match(/[\w-]+/g))].filter(isTokenLike);
    const all = words.length > 0 ? [...this.#held.keys()].join("\n").toLowerCase() : "";
    const pieces = words.filter((word) => all.includes(word.toLowerCase()));
    return [...found, ...pieces]
      .sort((a, b) => b.length - a.length)
      .map((value) => new RegExp(spellingsOf(value), "gi"));
  }
}

const cluesIn = (text: string): Set<string> =>
  new Set(range(text.length).map((at) => text.slice(at, at + CLUE_CHARS)));

/** Base64 may begin anywhere in a word, so it is read from each of four places. */
function decodings(word: string): string {
  const digits = percentDecode(word).replace(/[^\w+/-]/g, "");
  const readings = [0, 1, 2, 3].map((start) => Buffer.from(digits.slice(start), "base64"));
  // Most of a wrong reading, or of a picture, is not text, and is not worth searching.
  return readings.flatMap((bytes) => `${bytes}`.match(/[^\ufffd]{4,}/g) ?? []).join("\n");
}
