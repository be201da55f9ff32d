/** With more events than this, the tail is worked out for a smaller sample of the same share. */
const MAX_TERMS = 10_000;

/** The chance of at most `count` events in `total` trials, where each has the chance `share`. */
export function chanceOfAtMost(count: number, total: number, share: number): number {
  if (count >= total || share <= 0) return count < 0 ? 0 : 1;
  if (share >= 1) return 0;
  if (count > MAX_TERMS)
    return chanceOfAtMost(MAX_TERMS, Math.round((total * MAX_TERMS) / count), share);
  const logOdds = Math.log(share / (1 - share));
  let logTerm = total * Math.log1p(-share);
  let chance = 0;
  for (let events = 0; events <= count; events++) {
    chance += Math.exp(logTerm);
    logTerm += Math.log((total - events) / (events + 1)) + logOdds;
  }
  return Math.min(1, chance);
}

export const chanceOfAtLeast = (count: number, total: number, share: number): number =>
  1 - chanceOfAtMost(count - 1, total, share);
