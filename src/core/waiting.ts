/** The promise's value, or undefined if it takes longer. */
export async function within<T>(limitMs: number, promise: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => resolve(undefined), limitMs);
  });
  try {
    return await Promise.race([promise, late]);
  } finally {
    clearTimeout(timer);
  }
}

/** The promise's value, or undefined once the signal aborts. */
export function unlessAborted<T>(signal: AbortSignal | undefined, promise: Promise<T>) {
  return new Promise<T | undefined>((resolve, reject) => {
    const giveUp = () => resolve(undefined);
    if (signal?.aborted) giveUp();
    signal?.addEventListener("abort", giveUp);
    promise.then(resolve, reject).finally(() => signal?.removeEventListener("abort", giveUp));
  });
}

/** Waits until a condition holds, and says whether it came to. For checks, which need no precision here. */
export async function until(
  limitMs: number,
  holds: () => unknown,
  signal?: AbortSignal,
): Promise<boolean> {
  const endMs = performance.now() + limitMs;
  while (!holds() && performance.now() < endMs && !signal?.aborted) await pause(20, signal);
  return Boolean(holds());
}

/** Sleeps on the global timers, which a virtual clock can replace, and says whether it slept to the end. */
export const pause = (ms: number, signal?: AbortSignal): Promise<boolean> =>
  new Promise((resolve) => {
    if (signal?.aborted) return resolve(false);
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve(!signal?.aborted);
    };
    const timer = setTimeout(end, ms);
    signal?.addEventListener("abort", end);
  });

/** Runs `job` on every item, a few at a time. */
export async function inLanes<T>(lanes: number, items: T[], job: (item: T) => Promise<unknown>) {
  const queue = items.values();
  const lane = async () => {
    for (const item of queue) await job(item);
  };
  await Promise.all(Array.from({ length: lanes }, lane));
}

/** The pause before retry number `attempt`, from 0. Jitter keeps clients from moving as one. */
export const backOffMs = (attempt: number): number =>
  Math.min(2000, 50 * 2 ** attempt) * (0.5 + Math.random() / 2);

/** Aborts with a job's own signal, or with its caller's if there is one. */
export const eitherSignal = (own: AbortSignal, callers: AbortSignal | undefined): AbortSignal =>
  AbortSignal.any(callers ? [own, callers] : [own]);
