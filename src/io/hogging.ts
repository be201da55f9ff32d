/** A smaller read means that the sender is not ahead of us. */
const FLOOD_BYTES = 8 * 1024;
/** The longest that floods may keep timers and quieter sockets waiting. */
const TURN_MS = 20;

let turnStartMs: number | undefined;

function endTurn(): void {
  turnStartMs = undefined;
}

/**
 * Whether a source that has just delivered this much should wait for the event loop's next turn.
 * Node reads megabytes from each before any timer runs, which takes seconds if it is all junk.
 */
export function isHogging(readBytes: number): boolean {
  if (readBytes < FLOOD_BYTES) return false;
  if (turnStartMs !== undefined) return performance.now() - turnStartMs > TURN_MS;
  turnStartMs = performance.now();
  setImmediate(endTurn);
  return false;
}
