import { PLAIN_CHARS } from "./credentials.ts";

/** A longer value is known by its beginning, which keeps the pattern within what the engine compiles. */
const MATCHED_CHARS = 2000;

const ENTITIES: Record<string, string> = {
  "&": "amp",
  "<": "lt",
  ">": "gt",
  '"': "quot",
  "'": "apos",
};

/** Longest first. No escaping changes letters and digits, so a text that lacks one cannot hold the value. */
export const runsOf = (value: string): string[] =>
  value
    .slice(0, MATCHED_CHARS)
    .split(/[^A-Za-z0-9]+/)
    .sort((a, b) => b.length - a.length);

/** A caseless pattern for a value as it is, or inside JSON, a URL or a page, even two deep. */
export function spellingsOf(value: string): string {
  const spelt = value.slice(0, MATCHED_CHARS).replace(/[^A-Za-z0-9]/gu, spellingsOfCharacter);
  if (value.length > MATCHED_CHARS) return `${spelt}[^\\s"]*`;
  // A short value is hidden only as a whole word, so that longer words stay readable.
  return value.length < PLAIN_CHARS ? `${WORD_START}${spelt}(?![A-Za-z0-9])` : spelt;
}

/** The letters and digits that end an escape are no part of the next word. */
const WORD_START = String.raw`(?<=^|[^A-Za-z0-9]|%\w\w|\\[nrt]|\\u\w{4})`;
const BACKSLASHES = String.raw`\\{1,3}`;

function spellingsOfCharacter(character: string): string {
  const point = character.codePointAt(0) ?? 0;
  const units = character.split("").map((unit) => unit.charCodeAt(0));
  const spellings = [
    // The longer ones go first, as they begin with a character that may itself match.
    units.map((unit) => `${BACKSLASHES}u${hex(unit, 4)}`).join(""),
    BACKSLASHES + literal(JSON.stringify(character).at(-2) ?? ""),
    [...Buffer.from(character)].map((byte) => `%(?:25)?${hex(byte, 2)}`).join(""),
    `&#0*${point};|&#x0*${hex(point)};`,
    ENTITIES[character] && `&${ENTITIES[character]};`,
    character === " " ? "[ +]" : literal(character),
  ];
  return `(?:${spellings.filter(Boolean).join("|")})`;
}

const hex = (number: number, width = 0): string => number.toString(16).padStart(width, "0");

const literal = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
