import { unescape as percentDecode } from "node:querystring";
import type { Failure } from "../core/failure.ts";
import { range } from "../core/numbers.ts";
import { printable, shorten } from "../core/text.ts";
import { runsOf, spellingsOf } from "./spellings.ts";

export const MASK = "***";

export const CREDENTIAL_NAME = /auth|token|key|secret|pass|pwd|cookie|session|credential|sig/i;
const EXCERPT_LENGTH = 300;
/** Enough to hold an excerpt and the whole of any secret that starts inside it. */
const SCANNED_LENGTH = 8 * 1024;
/** From this length, part of a secret is itself hidden, and so is one in another letter case. */
const TELLING_LENGTH = 12;
/** A released value stays hidden until at least this much has been released after it. */
const LINGERING_CHARS = 64 * 1024;

/** Among more than a few secrets, a text is searched only for those of which it holds this much. */
const [FEW_SECRETS, CLUE_LENGTH] = [200, 6];

/** A run of either base64 alphabet, as JSON or a URL may escape it. */
const BASE64 = /[\w+/%\\-]{8,}/g;
/** Such as a login's reply, which holds a credential before we can know it. */
const CREDENTIAL_FIELD =
  /((?:(?:access|refresh|id|auth|")_?token|secret|password|api_?key)\\{0,3}": ?\\{0,3}")[^"\\]+/gi;

/** Long, and not made of ordinary words such as `streamable-http-v2`. */
export function isTokenLike(word: string): boolean {
  const isWords = word.split(/[-_.]/).every((part) => /^[a-z]{0,14}\d{0,2}$/.test(part));
  return word.length >= 28 || (word.length >= TELLING_LENGTH && !isWords);
}

/** A short word or number, which cannot be told from ordinary text. */
export const isPlain = (value: string): boolean =>
  value.length < 8 && /^([A-Za-z]?[a-z]*|[\d.]*)$/.test(value);

/** Values that must reach no output, and the one way to quote text that might echo them. */
export class Secrets {
  /** Counted, since two clients can hold the same value. */
  readonly #held = new Map<string, { holders: number; runs: string[] }>();
  #released = { older: [] as string[], newer: [] as string[], chars: 0 };

  /**
   * Hides a value until some time after the returned function is called. A plain value is left
   * alone, unless its name says that it is a credential.
   */
  hold(name: string, value: string): () => void {
    if (value.length < 4 || (isPlain(value) && !CREDENTIAL_NAME.test(name))) return () => {};
    const entry = this.#held.get(value) ?? {
      holders: 0,
      runs: runsOf(value.length < TELLING_LENGTH ? value : value.toLowerCase()),
    };
    this.#held.set(value, entry);
    entry.holders++;
    return () => this.#release(value);
  }

  /** Masks each secret, whether it is whole or cut short, and plain, escaped or in base64. */
  scrub(text: string): string {
    const decoded = (text.match(BASE64) ?? []).map(decodings).join("\n");
    const patterns = this.#patternsFor(`${text}\n${decoded}`);
    const encoded = patterns.filter((secret) => decoded.search(secret) >= 0);
    const masked = patterns
      .reduce((rest, secret) => rest.replace(secret, MASK), text)
      .replace(BASE64, (word) =>
        encoded.some((secret) => decodings(word).search(secret) >= 0) ? MASK : word,
      );
    return masked.replace(CREDENTIAL_FIELD, `$1${MASK}`);
  }

  /** Foreign text as one short line. Cutting comes last, or half a secret would slip through. */
  excerpt(text: string, length = EXCERPT_LENGTH): string {
    return shorten(printable(this.scrub(text.slice(0, SCANNED_LENGTH))).trim(), length);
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
  #patternsFor(text: string): RegExp[] {
    const lower = text.toLowerCase();
    const clues = this.#held.size > FEW_SECRETS ? cluesIn(lower) : undefined;
    const found: string[] = [];
    for (const [value, { runs }] of this.#held) {
      const clue = runs[0]?.slice(0, CLUE_LENGTH).toLowerCase();
      if (clues && clue?.length === CLUE_LENGTH && !clues.has(clue)) continue;
      const searched = value.length < TELLING_LENGTH ? text : lower;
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
  new Set(range(text.length).map((at) => text.slice(at, at + CLUE_LENGTH)));

/** Base64 may begin anywhere in a word, so it is read from each of four places. */
function decodings(word: string): string {
  const digits = percentDecode(word).replace(/[^\w+/-]/g, "");
  const readings = [0, 1, 2, 3].map((start) => Buffer.from(digits.slice(start), "base64"));
  // Most of a wrong reading, or of a picture, is not text, and is not worth searching.
  return readings.flatMap((bytes) => `${bytes}`.match(/[^\ufffd]{4,}/g) ?? []).join("\n");
}
