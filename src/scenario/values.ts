import { z } from "zod";
import { isObject, nestsDeeperThan } from "../core/json.ts";
import { didYouMean } from "../core/suggest.ts";
import { formatBytes, formatCount, formatMs, parseBytes, parseDurationMs } from "../core/units.ts";
import type { Range } from "./plan.ts";

/** Deeper than real arguments go, and shallow enough to walk by recursion. */
export const MAX_NESTING = 64;
export const DAY_MS = 86400e3;

/** A problem with a value, for `parsed`. */
export class Mistake {
  readonly message: string;
  constructor(message: string) {
    this.message = message;
  }
}

/** A schema that reads a value with `read`, which returns what it means or what is wrong. */
export const parsed = <Input extends z.ZodType, T>(
  input: Input,
  read: (value: z.output<Input>) => T | Mistake,
) =>
  input.transform((value, context) => {
    const result = read(value);
    if (!(result instanceof Mistake)) return result;
    context.addIssue({ code: "custom", message: result.message });
    return z.NEVER;
  });

/** Flags and environment variables bring their numbers as text. */
const scalar = (expected: string) => z.union([z.number(), z.string()], `must be ${expected}`);

export function readNumber(given: number | string, least: number, most: number, whole: boolean) {
  const value =
    typeof given === "number" || /^-?(\d+\.?\d*|\.\d+)$/.test(given.trim())
      ? Number(given)
      : Number.NaN;
  if (value >= least && value <= most && (!whole || Number.isInteger(value))) return value;
  const kind = whole ? "a whole number" : "a number";
  return new Mistake(
    `"${given}" must be ${kind} from ${formatCount(least)} to ${formatCount(most)}`,
  );
}

export const wholeNumber = (least: number, most: number) =>
  parsed(scalar("a whole number"), (given) => readNumber(given, least, most, true));

export const number = (least: number, most: number) =>
  parsed(scalar("a number"), (given) => readNumber(given, least, most, false));

export function readDurationMs(given: number | string, leastMs: number, mostMs: number) {
  const ms = parseDurationMs(String(given));
  if (ms !== undefined && ms >= leastMs && ms <= mostMs) return ms;
  if (ms !== undefined)
    return new Mistake(`"${given}" must be from ${formatMs(leastMs)} to ${formatMs(mostMs)}`);
  return /^[\d.]+$/.test(String(given))
    ? new Mistake(`"${given}" has no unit; write "${given}s" or "${given}m"`)
    : new Mistake(`"${given}" is not a duration such as 500ms, 30s, 5m or 1h30m`);
}

export const duration = (leastMs: number, mostMs: number) =>
  parsed(scalar("a duration such as 30s"), (given) => readDurationMs(given, leastMs, mostMs));

export const size = (mostBytes: number) =>
  parsed(scalar("a size such as 32MB"), (given) => {
    const bytes = parseBytes(String(given)) ?? 0;
    if (bytes > 0 && bytes <= mostBytes) return bytes;
    return new Mistake(
      `"${given}" must be a size with a unit, such as 512KB, up to ${formatBytes(mostBytes)}`,
    );
  });

/** A variable brings it as text, and YAML 1.2 takes `yes` and `no` for text. */
export const boolean = z.union([z.boolean(), z.stringbool()], "must be true or false");

export const oneOf = <const Words extends readonly string[]>(words: Words) =>
  z.enum(words, {
    error: ({ input }) =>
      `"${input}" must be one of ${words.join(", ")}.${didYouMean(String(input), words)}`,
  });

/** What an `unrecognized_keys` issue gains, for `Problems` to suggest the nearest. */
export interface KnownKeys {
  knownKeys?: string[];
}

/** An object that takes no other keys. */
export function keys<Shape extends z.ZodRawShape>(shape: Shape) {
  const knownKeys = Object.keys(shape);
  return z.strictObject(shape, {
    error(issue) {
      if (issue.code === "unrecognized_keys") Object.assign(issue, { knownKeys });
      return `must be a map with keys such as ${knownKeys.slice(0, 3).join(", ")}`;
    },
  });
}

export function hasInexactInteger(value: unknown): boolean {
  if (typeof value === "number")
    return Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < 1e21;
  return (
    typeof value === "object" && value !== null && Object.values(value).some(hasInexactInteger)
  );
}

export const jsonObject = parsed(z.unknown(), (value) => {
  if (!isObject(value)) return new Mistake('must be an object, such as {"q": "x"}');
  if (nestsDeeperThan(MAX_NESTING, value))
    return new Mistake(`nests deeper than ${MAX_NESTING} levels`);
  return hasInexactInteger(value)
    ? new Mistake("holds an integer too large to send exactly; quote it")
    : value;
});

/** `200ms`, or `200ms..1s` for a random time between the two. */
export const span = parsed(
  scalar("a duration such as 1s, or a range such as 200ms..1s"),
  (given): Range | Mistake => {
    const ends = String(given)
      .split(/\.{2,}/)
      .map((end) => readDurationMs(end.trim(), 0, DAY_MS));
    const [leastMs = 0, mostMs = leastMs] = ends;
    if (leastMs instanceof Mistake) return leastMs;
    if (mostMs instanceof Mistake) return mostMs;
    return ends.length <= 2 && leastMs <= mostMs
      ? [leastMs, mostMs]
      : new Mistake(`"${given}" must go from less to more, as in 200ms..1s`);
  },
);

export const share = parsed(scalar("a share such as 5%"), (given) => {
  const percent =
    given === 0 || given === "0" ? 0 : Number(/^([\d.]+) ?%$/.exec(String(given))?.[1]);
  return percent <= 100
    ? percent / 100
    : new Mistake(`"${given}" must be a share from 0% to 100%, with the sign`);
});
