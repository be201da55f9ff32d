import type { Snapshot } from "./snapshot.ts";

/** A snapshot's lists of figures, which are most of the work of taking one. */
export type Lists = Pick<Snapshot, "steps" | "flows" | "instances" | "byClient">;

/** Some of them. In mid-run they are taken one at a time, so that no call waits for them all. */
export type Piece = Partial<Lists>;

export function joinPieces(given: Iterable<Piece>): Lists {
  const pieces = [...given];
  const all = (list: keyof Lists) => pieces.flatMap((piece) => piece[list] ?? []);
  const byClient = all("byClient");
  return {
    ...{ steps: all("steps"), flows: all("flows"), instances: all("instances") },
    byClient: byClient.length > 0 ? byClient : undefined,
  };
}
