import type { Failure } from "./failure.ts";
import { printable, shorten } from "./text.ts";

export const MASK = "***";

export const CREDENTIAL_NAME = /auth|token|key|secret|pass|pwd|cookie|session|credential|sig/i;
/** A longer value is known by its beginning, which keeps the pattern within what the engine compiles. */
const MATCHED_LENGTH = 2000;
const EXCERPT_LENGTH = 300;
/** Enough to hold an excerpt and the whole of any secret that starts inside it. */
const SCANNED_LENGTH = 64 * 1024;

/** Values that must reach no output, and the one way to quote text that might echo them. */
export class Secrets {
  /** Counted, since two clients can hold the same value. */
  readonly #held = new Map<string, { holders: number; run: string }>();

  /**
   * Hides a value until the returned function is called. A value too short or too plain to tell
   * from ordinary text is left alone, unless its name says that it is a credential.
   */
  hold(name: string, value: string): () => void {
    const isPlain = value.length < 8 && /^([A-Za-z]?[a-z]*|[\d.]*)$/.test(value);
    if (value.length < 4 || (isPlain && !CREDENTIAL_NAME.test(name))) return () => {};
    const entry = this.#held.get(value) ?? { holders: 0, run: longestRun(value) };
    this.#held.set(value, entry);
    entry.holders++;
    return () => {
      if (--entry.holders === 0) this.#held.delete(value);
    };
  }

  scrub(text: string): string {
    const found: string[] = [];
    for (const [value, { run }] of this.#held) if (text.includes(run)) found.push(value);
    if (found.length === 0) return text;
    found.sort((a, b) => b.length - a.length);
    return text.replace(new RegExp(found.map(pattern).join("|"), "g"), MASK);
  }

  /** Foreign text as one short line. Cutting comes last, or half a secret would slip through. */
  excerpt(text: string, length = EXCERPT_LENGTH): string {
    return shorten(printable(this.scrub(text.slice(0, SCANNED_LENGTH))).trim(), length);
  }

  describe({ reason, detail }: Failure): string {
    const quoted = this.excerpt(detail ?? "");
    return quoted === "" ? reason : `${reason}: ${quoted}`;
  }
}

/** No escaping changes letters and digits, so a text without this run of them cannot hold the value. */
const longestRun = (value: string): string =>
  value.split(/[^A-Za-z0-9]/).reduce((a, b) => (b.length > a.length ? b : a));

const ENTITIES: Record<string, string> = {
  "&": "amp",
  "<": "lt",
  ">": "gt",
  '"': "quot",
  "'": "apos",
};

/** A server may echo a value inside JSON, a URL or a page, escaping any of its other characters. */
function pattern(value: string): string {
  const spelt = value.slice(0, MATCHED_LENGTH).replace(/[^A-Za-z0-9]/gu, (character) => {
    const point = character.codePointAt(0) ?? 0;
    const hex = (number: number, width = 0) =>
      number
        .toString(16)
        .padStart(width, "0")
        .replace(/[a-f]/g, (digit) => `[${digit}${digit.toUpperCase()}]`);
    const spellings = [
      literal(character),
      literal(JSON.stringify(character).slice(1, -1).replace("/", "\\/")),
      character
        .split("")
        .map((unit) => `\\\\u${hex(unit.charCodeAt(0), 4)}`)
        .join(""),
      [...Buffer.from(character)].map((byte) => `%${hex(byte, 2)}`).join(""),
      `&#0*${point};|&#[xX]0*${hex(point)};`,
      character === " " ? "\\+" : ENTITIES[character] && `&${ENTITIES[character]};`,
    ];
    // The longer spellings go first, as they begin with a character that may itself match.
    return `(?:${[...new Set(spellings)].filter(Boolean).reverse().join("|")})`;
  });
  if (value.length > MATCHED_LENGTH) return `${spelt}[^\\s"]*`;
  // A short value is hidden only as a whole word, so that longer words stay readable.
  return value.length < 8 ? `(?<![A-Za-z0-9])${spelt}(?![A-Za-z0-9])` : spelt;
}

const literal = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
