import { parseJson } from "./json.ts";
import { parseBytes } from "./units.ts";

/** Which flow a value is for. Nothing else decides it, so any part of a run makes the same values. */
export interface Turn {
  flowNumber: number;
  clientNumber: number;
}

/** `random(n)` is this placeholder's nth number in [0, 1) for the turn. */
export type Generate = (turn: Turn, random: (nth: number) => number) => unknown;

/** An echo of it still fits in the default limit on a message. */
const MAX_TEXT_BYTES = 16 * 2 ** 20;
const WORDS =
  "river stone maple cloud north signal paper window garden silver engine harbor orange thread market lantern ";

const hex = (fraction: number) =>
  Math.floor(fraction * 2 ** 32)
    .toString(16)
    .padStart(8, "0");
const plain = (generate: Generate) => (args: string[]) =>
  args.length === 0 ? generate : "takes no arguments";

/** A value as JSON reads it, unless that would change its digits. Anything else is text. */
function optionOf(arg: string): unknown {
  const value = parseJson(arg);
  const isChanged = typeof value === "number" && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER);
  return value === undefined || isChanged ? arg.replace(/^'(.*)'$/s, "$1") : value;
}

/** Each takes its arguments as written, and returns a generator or what is wrong with them. */
export const GENERATORS = new Map<string, (args: string[]) => Generate | string>([
  ["counter", plain(({ flowNumber }) => (flowNumber >= 0 ? flowNumber + 1 : 1e9 - flowNumber))],
  ["client", plain(({ clientNumber }) => clientNumber + 1)],
  [
    "uuid",
    plain((_, random) => {
      const digits = hex(random(0)) + hex(random(1)) + hex(random(2)) + hex(random(3));
      return `${digits.slice(0, 8)}-${digits.slice(8, 12)}-4${digits.slice(13, 16)}-a${digits.slice(17, 20)}-${digits.slice(20)}`;
    }),
  ],
  [
    "random",
    (args) => {
      const [least = Number.NaN, most = Number.NaN] = args.map((arg) =>
        /^-?\d+(\.\d+)?$/.test(arg) ? Number(arg) : Number.NaN,
      );
      if (args.length !== 2 || !(least <= most))
        return "needs the least and the most, as in random(1, 100)";
      // The result has as many decimals as the bounds are written with.
      const scale = 10 ** Math.max(...args.map((arg) => arg.split(".")[1]?.length ?? 0));
      const [first, last] = [Math.round(least * scale), Math.round(most * scale)];
      if (![first, last, last - first].every(Number.isSafeInteger))
        return "has bounds with more than 15 digits";
      return (_, random) => (first + Math.floor(random(0) * (last - first + 1))) / scale;
    },
  ],
  [
    "choice",
    (args) => {
      const options = args.map(optionOf);
      if (options.length === 0) return "needs some options, as in choice(red, green)";
      return (_, random) => options[Math.floor(random(0) * options.length)];
    },
  ],
  [
    "text",
    ([size = "", ...extra]) => {
      const bytes = (/^\d+$/.test(size) ? Number(size) : parseBytes(size)) ?? Infinity;
      if (extra.length > 0 || bytes > MAX_TEXT_BYTES)
        return "needs a size of up to 16MB, as in text(2KB)";
      let filler: string | undefined;
      return (_, random) => {
        filler ??= WORDS.repeat(Math.ceil(bytes / WORDS.length));
        // A different opening is enough to defeat a cache.
        return `${hex(random(0))} ${filler}`.slice(0, bytes);
      };
    },
  ],
]);
