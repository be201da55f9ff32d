import { closest, distance } from "fastest-levenshtein";

/** ` Did you mean "x"?` where a known word is near enough, otherwise nothing. */
export function didYouMean(word: string, known: readonly string[]): string {
  if (known.length === 0) return "";
  const lower = known.map((name) => name.toLowerCase());
  const wanted = word.toLowerCase();
  const nearest = closest(wanted, lower);
  const near = distance(wanted, nearest) <= Math.max(2, nearest.length / 3);
  const index = near ? lower.indexOf(nearest) : lower.findIndex((name) => name.includes(wanted));
  return index < 0 ? "" : ` Did you mean "${known[index]}"?`;
}
