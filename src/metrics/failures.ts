// Failures by kind, and within a kind by message.
import { z } from "zod";
import { FAILURE_KINDS, type Failure, type FailureKind } from "../core/failure.ts";
import { sum } from "../core/numbers.ts";
import { count } from "../core/saved.ts";
import type { Secrets } from "../secrets/secrets.ts";
import { callDetailsSchema, detailsOf, type Findable } from "./call-details.ts";

/** Enough to show whether failures of one kind are alike. */
export const MAX_EXAMPLES = 3;
/** More messages than anyone reads. */
const MAX_CAUSES = 10;
/** Past this many different messages the rarer half is forgotten, so a late and common one still gets in. */
const MAX_COUNTED = 200;
/** Messages are told apart by this much, which an excerpt still holds where its ids are long. */
const [GIST_CHARS, READ_CHARS] = [200, 400];

const exampleSchema = callDetailsSchema.partial().extend({
  at: z.string().describe("When the call ended, in UTC"),
  message: z.string(),
  status: z.number().optional(),
  requestId: callDetailsSchema.shape.requestId
    .or(z.number().describe("In results of 0.1.0: the JSON-RPC id"))
    .optional(),
});
export type Example = z.infer<typeof exampleSchema>;

const talliedSchema = z.object({
  count,
  excused: count.optional().describe("Those that our own trouble may explain"),
  causes: z
    .array(z.object({ message: z.string().describe("The first of them"), count }))
    .optional()
    .describe("By message, with numbers and ids ignored. The commonest, first"),
  examples: z.array(exampleSchema).describe("Of the commonest causes"),
});
type Tallied = z.infer<typeof talliedSchema>;

export const failuresSchema = z.partialRecord(z.enum(FAILURE_KINDS), talliedSchema);
export type Failures = z.infer<typeof failuresSchema>;

export const countFailures = (failures: Failures): number =>
  sum(Object.values(failures).map((one) => one.count));

/** A status or an error code, which is kept, or any other word with a digit in it. */
const CODE_OR_ID =
  /(HTTP \d{3}|JSON-RPC error -?\d+)\b|(?<![\w-])[A-Za-z_-]*\d[\w-]*(?:[.,:]\d+)*/g;

/** What messages of one cause share. */
export const gistOf = (message: string): string =>
  message.slice(0, READ_CHARS).replace(CODE_OR_ID, "$1#").slice(0, GIST_CHARS);

/** A failure is counted by its step, its flow and its instance in turn, and read once. */
let latest: { failure?: Failure; gist: string } = { gist: "" };

function gistOfFailure(failure: Failure): string {
  const { reason, detail = "" } = failure;
  if (failure !== latest.failure)
    latest = { failure, gist: gistOf(`${reason}: ${detail.slice(0, READ_CHARS)}`) };
  return latest.gist;
}

interface Counted {
  count: number;
  excused: number;
  first: Example[];
  /** A gist is not masked, so it never leaves this. */
  byGist: Map<string, { count: number; example?: Example }>;
}

export class FailureTally {
  readonly #secrets: Secrets;
  readonly #step: string | undefined;
  readonly #kinds = new Map<FailureKind, Counted>();

  constructor(secrets: Secrets, step?: string) {
    this.#secrets = secrets;
    this.#step = step;
  }

  add(call: Findable, isExcused: boolean): void {
    const { failure } = call;
    if (failure === undefined) return;
    const kind = this.#kinds.get(failure.kind) ?? this.#newKind(failure.kind);
    kind.count++;
    if (isExcused) kind.excused++;
    const gist = gistOfFailure(failure);
    const cause = kind.byGist.get(gist) ?? newCause(kind, gist);
    // Masking is slow, so in a flood of messages that all differ, only one that repeats is quoted.
    const isWorthQuoting = ++cause.count > 1 || kind.byGist.size <= MAX_CAUSES;
    if (cause.example === undefined && isWorthQuoting) cause.example = this.#example(call, failure);
    else if (kind.first.length < MAX_EXAMPLES - 1) kind.first.push(this.#example(call, failure));
  }

  snapshot(): Failures {
    const tallies = [...this.#kinds].map(([name, { count, excused, first, byGist }]) => {
      const quoted = [...byGist.values()].flatMap(({ count, example }) =>
        example ? [{ count, example }] : [],
      );
      const causes = quoted.map(({ count, example }) => ({ message: example.message, count }));
      const examples = [...quoted.map(({ example }) => example), ...first];
      return [name, joined([{ count, excused, causes, examples }])];
    });
    return Object.fromEntries(tallies);
  }

  #newKind(name: FailureKind): Counted {
    const kind = { count: 0, excused: 0, first: [], byGist: new Map() };
    this.#kinds.set(name, kind);
    return kind;
  }

  #example(call: Findable, failure: Failure): Example {
    return {
      at: new Date().toISOString(),
      message: this.#secrets.describe(failure),
      ...(failure.status !== undefined && { status: failure.status }),
      ...detailsOf(call, this.#step, this.#secrets),
    };
  }
}

function newCause(kind: Counted, gist: string): { count: number; example?: Example } {
  if (kind.byGist.size >= MAX_COUNTED)
    kind.byGist = new Map(
      [...kind.byGist].sort(([, a], [, b]) => b.count - a.count).slice(0, MAX_COUNTED / 2),
    );
  const cause = { count: 0 };
  // A piece of a string would keep the whole of a huge message alive.
  kind.byGist.set(structuredClone(gist), cause);
  return cause;
}

export function mergeFailures(parts: Failures[]): Failures {
  const kinds = new Set(parts.flatMap((part) => Object.keys(part) as FailureKind[]));
  return Object.fromEntries(
    [...kinds].map((kind) => [kind, joined(parts.flatMap((part) => part[kind] ?? []))]),
  );
}

function joined(parts: Tallied[]): Tallied {
  const byGist = new Map<string, { message: string; count: number }>();
  for (const { message, count } of parts.flatMap((part) => part.causes ?? [])) {
    const known = byGist.get(gistOf(message)) ?? { message, count: 0 };
    byGist.set(gistOf(message), { ...known, count: known.count + count });
  }
  const causes = [...byGist.values()].sort((a, b) => b.count - a.count).slice(0, MAX_CAUSES);
  const all = parts.flatMap((part) => part.examples);
  const ofCauses = causes.flatMap(({ message }) => exampleOf(message, all) ?? []);
  const excused = sum(parts.map((part) => part.excused ?? 0));
  return {
    count: sum(parts.map((part) => part.count)),
    ...(excused > 0 && { excused }),
    ...(causes.length > 0 && { causes }),
    examples: [...new Set([...ofCauses, ...all])].slice(0, MAX_EXAMPLES),
  };
}

export function exampleOf(message: string, examples: Example[]): Example | undefined {
  const gist = gistOf(message);
  return examples.find((one) => gistOf(one.message) === gist);
}
