// How a world's tools, limiters and memory behave.
export const MB = 2 ** 20;

export function newTool(dice, baseMs, { mostMs = 35_000, mostSpread = 1 } = {}) {
  const shape = dice.pick("constant", "bimodal", "heavy-tailed");
  if (shape === "constant") return { shape, baseMs, meanMs: baseMs, p99Ms: 1.05 * baseMs };
  if (shape === "heavy-tailed") {
    const spread = dice.between(0.3, mostSpread);
    const [meanMs, p99Ms] = [spread ** 2 / 2, 2.33 * spread].map((log) => baseMs * Math.exp(log));
    return { shape, baseMs, spread, meanMs, p99Ms, mostMs };
  }
  const slowShare = dice.pick(0.02, 0.05, 0.5, dice.between(0.01, 0.7));
  const slowMs = Math.min(mostMs, baseMs * dice.scale(3, slowShare < 0.03 ? 3000 : 30));
  const meanMs = baseMs + slowShare * (slowMs - baseMs);
  return { shape, baseMs, slowShare, slowMs, meanMs, p99Ms: 1.05 * slowMs };
}

export function serviceMs({ baseMs, spread, mostMs, slowShare = 0, slowMs }, dice) {
  if (spread) return Math.min(mostMs, baseMs * Math.exp(spread * dice.normal()));
  return (dice.chance(slowShare) ? slowMs : baseMs) * dice.between(0.95, 1.05);
}

/** Says whether a call at this instant is let through. */
export function limiterOf(limiter) {
  if (limiter === undefined) return () => true;
  const { kind, perSecond, windowMs, phaseMs } = limiter;
  const allowance = Math.ceil((perSecond * windowMs) / 1000);
  if (kind === "bucket") {
    let [tokens, lastMs] = [allowance, 0];
    return (nowMs) => {
      tokens = Math.min(allowance, tokens + ((nowMs - lastMs) * perSecond) / 1000);
      lastMs = nowMs;
      return tokens >= 1 && tokens-- > 0;
    };
  }
  const admittedMs = [];
  return (nowMs) => {
    const sinceMs = kind === "sliding" ? nowMs - windowMs : nowMs - ((nowMs + phaseMs) % windowMs);
    return !(admittedMs.at(-allowance) >= sinceMs) && admittedMs.push(nowMs) > 0;
  };
}

/** A healthy heap: it finds its size in the first moments, and then has saw teeth and jitter. */
export function newMemory(dice, durationMs) {
  const baseBytes = dice.scale(60, 2000) * MB;
  const limitBytes = Math.max(40 * MB, 0.1 * baseBytes);
  const toothBytes = dice.pick(0, dice.between(0.1, 1.5)) * limitBytes;
  const toothMs = dice.scale(1000, durationMs / 20);
  const jitterBytes = dice.between(0, 0.1) * limitBytes;
  const bytesAt = (ms) =>
    baseBytes * (1 - 0.3 * Math.exp((-100 * ms) / durationMs)) +
    toothBytes * ((ms / toothMs) % 1) +
    jitterBytes * dice.normal();
  return { limitBytes, bytesAt };
}

/** Each goes from 0 to 1 as the time since the leak began does. */
export const LEAK_SHAPES = {
  steady: (time) => time,
  "ever faster": (time) => time ** 3,
  "levelling off": (time) => Math.min(1, 3 * time),
  staircase: (time) => Math.ceil(5 * time) / 5,
  doubling: (time) => (2 ** Math.floor(Math.log2(1 + 20 * time)) - 1) / 15,
  "one jump": (time) => Math.ceil(time),
};
