import { isDeepStrictEqual } from "node:util";

/**
 * Compares the progress of a call that was dropped and resumed with that of undisturbed calls.
 * `lost` is undefined where those disagree among themselves, so that no loss could be shown.
 */
export function replayFaults(
  resumed: unknown[],
  undisturbed: unknown[][],
): { lost: number | undefined; repeated: number } {
  const [reference = [], ...others] = undisturbed;
  const repeatsIn = (values: unknown[]) => values.length - new Set(values).size;
  const arrived = new Set(resumed);
  const isSteady = others.every((other) => isDeepStrictEqual(other, reference));
  return {
    lost: isSteady ? reference.filter((value) => !arrived.has(value)).length : undefined,
    repeated: Math.max(0, repeatsIn(resumed) - Math.max(...undisturbed.map(repeatsIn))),
  };
}
