import { GENERATORS, type Generate } from "../core/generators.ts";
import { asText } from "../core/json.ts";
import type { HttpTarget } from "./target.ts";

/** Gives the names and values, in turn, of the headers whose placeholders are filled for each request. */
export function freshHeadersOf(
  { headers, freshHeaders = [] }: HttpTarget,
  nextNumber = counter(),
): (() => string[]) | undefined {
  const compiled = freshHeaders
    // A check may have dropped a header, or put a wrong credential in its place.
    .filter(({ name, sample }) => headers[name] === sample)
    .map(({ name, pieces }) => ({
      name: name.toLowerCase(),
      parts: pieces.map((piece) =>
        typeof piece === "string"
          ? () => piece
          : (GENERATORS.get(piece.name)?.(piece.args) as Generate),
      ),
    }));
  if (compiled.length === 0) return undefined;
  return () => {
    const turn = { flowNumber: nextNumber(), clientNumber: 0 };
    // No seed repeats them, or two runs would share their request ids.
    return compiled.flatMap(({ name, parts }) => [
      name,
      parts.map((part) => asText(part(turn, Math.random))).join(""),
    ]);
  };
}

function counter(): () => number {
  let next = 0;
  return () => next++;
}
