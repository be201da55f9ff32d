export const EXIT = { pass: 0, fail: 1, notStarted: 2, inconclusive: 3, interrupted: 130 } as const;

const controller = new AbortController();
let firstMs = 0;
/** `npm start` passes on the Ctrl-C that the terminal has already sent us. No person is this quick. */
const SAME_SIGNAL_MS = 200;

function onSignal(): void {
  if (controller.signal.aborted && performance.now() - firstMs > SAME_SIGNAL_MS)
    process.exit(EXIT.interrupted);
  firstMs ||= performance.now();
  controller.abort();
}

/** From now on, the first signal asks the job to stop and write its result; a second ends the process. */
export function interruption(): AbortSignal {
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"])
    if (!process.listeners(name as NodeJS.Signals).includes(onSignal)) process.on(name, onSignal);
  return controller.signal;
}
