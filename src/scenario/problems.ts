import type { z } from "zod";
import { StartError } from "../core/start-error.ts";
import { didYouMean } from "../core/suggest.ts";
import { MASK } from "../secrets/credentials.ts";
import { MIN_SECRET_CHARS, Secrets } from "../secrets/secrets.ts";
import type { KnownKeys } from "./values.ts";

export type Path = PropertyKey[];

/** Says where a value came from, such as a flag or a line of a file. */
export type Locate = (path: Path) => string;

export const dotted: Locate = (path) =>
  path
    .map((key, at) => (typeof key === "number" ? `[${key}]` : `${at > 0 ? "." : ""}${String(key)}`))
    .join("");

/** The name that a value goes by. An item of a list has the list's. */
export const nameAt = (path: Path): string => path.findLast((key) => typeof key === "string") ?? "";

/** Whether one is the other, or lies inside it. */
const overlap = (a: Path, b: Path): boolean =>
  a.every((key, at) => at >= b.length || key === b[at]);

/** A screenful. A file with more mistakes has one cause for most of them. */
const MAX_SHOWN_PROBLEMS = 50;

export function refuse(problems: string[]): StartError {
  const more = problems.length > MAX_SHOWN_PROBLEMS ? ["... and more"] : [];
  return new StartError([...problems.slice(0, MAX_SHOWN_PROBLEMS), ...more].join("\n"));
}

/** Gathers every mistake in some input, so that the user hears of all at once. */
export class Problems {
  readonly #locate: Locate;
  readonly #found = new Set<string>();
  /** A value that is already at fault would only draw a second, confusing message. */
  readonly #faulty = new Set<string>();
  readonly #variables: { path: Path; name: string; value: string | undefined }[] = [];
  readonly #needsVariables: boolean;

  /** A scenario that is to run elsewhere has its variables there. */
  constructor(locate: Locate, { needsVariables = true } = {}) {
    this.#locate = locate;
    this.#needsVariables = needsVariables;
  }

  /** For a mistake in a value. One that lacks its variable has been dealt with. */
  add(path: Path, message: string): undefined {
    const isUnset = this.#variables.some(
      (one) => one.value === undefined && one.path.length <= path.length && overlap(one.path, path),
    );
    if (!isUnset) this.note(path, this.#scrub(path, message));
  }

  /** Notes that a variable fills a setting. Its value stays out of the messages about that setting. */
  readsVariable(path: Path, name: string): void {
    const value = process.env[name];
    this.#variables.push({ path, name, value });
    if (value === undefined && this.#needsVariables)
      this.note(path, `the environment variable ${name} is not set`);
  }

  /** For a mistake in the setting as it is written, whatever its variables hold. */
  note(path: Path, message: string): void {
    this.#faulty.add(dotted(path));
    this.#found.add([this.#locate(path), message].filter(Boolean).join(": "));
    // Advice takes time to work out, and no more would be shown.
    if (this.#found.size > MAX_SHOWN_PROBLEMS) this.settle({});
  }

  #scrub(path: Path, message: string): string {
    const secrets = new Secrets();
    const near = this.#variables.filter((one) => overlap(one.path, path));
    for (const { name, value = "" } of near) secrets.hold(name, value);
    const hidden = near
      .map(({ value = "" }) => value)
      .filter((value) => secrets.scrub(value) !== value);
    // A message may quote only the part that is wrong, such as one end of a range.
    return secrets
      .scrub(message)
      .replace(/"([^"]+)"/g, (quoted, part: string) =>
        part.length >= MIN_SECRET_CHARS && hidden.some((value) => value.includes(part))
          ? `"${MASK}"`
          : quoted,
      );
  }

  /** The checked value, or undefined after noting what is wrong with it. */
  parse<Schema extends z.ZodType>(
    schema: Schema,
    input: unknown,
    base: Path = [],
  ): z.output<Schema> | undefined {
    const { data, error } = schema.safeParse(input);
    for (const issue of error?.issues ?? []) {
      const path = [...base, ...issue.path];
      if (issue.code === "unrecognized_keys") {
        const { knownKeys = [] } = issue as KnownKeys;
        const advice = (key: string) =>
          didYouMean(key, knownKeys) || ` The keys here are ${knownKeys.join(", ")}.`;
        for (const key of issue.keys)
          this.add([...path, key], `unknown key "${key}".${advice(key)}`);
      } else if (!this.#faulty.has(dotted(path))) this.add(path, issue.message);
    }
    return data;
  }

  /** Throws if anything was wrong. Otherwise every parse succeeded, so its values are all there. */
  settle<T extends object>(values: T): { [Key in keyof T]: NonNullable<T[Key]> } {
    if (this.#found.size > 0)
      throw refuse([...this.#found].sort(new Intl.Collator("en", { numeric: true }).compare));
    return values as { [Key in keyof T]: NonNullable<T[Key]> };
  }
}

/** The checked value, or a refusal that lists every mistake. */
export function check<Schema extends z.ZodType>(schema: Schema, input: unknown, locate: Locate) {
  const problems = new Problems(locate);
  return problems.settle({ value: problems.parse(schema, input) }).value;
}
