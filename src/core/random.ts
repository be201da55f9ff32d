function mix(value: number): number {
  const first = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return second ^ (second >>> 16);
}

/**
 * A number in [0, 1) that depends only on its arguments. Unlike a generator it has no state, so
 * every part of a split run draws the same value for the same flow, in any order.
 */
export function randomAt(seed: number, flowNumber: number, draw: number): number {
  const high = Math.floor(flowNumber / 2 ** 32);
  return (
    (mix(mix(mix(mix(seed + 0x9e3779b9) ^ flowNumber) + high) ^ mix(draw + 1)) >>> 0) / 2 ** 32
  );
}
