export const EXIT = { pass: 0, fail: 1, notStarted: 2, inconclusive: 3, interrupted: 130 } as const;

/** The first signal asks the job to stop and write its result; a second ends the process. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  let firstMs = 0;
  const onSignal = () => {
    // `npm start` passes on the Ctrl-C that the terminal has already sent us.
    if (controller.signal.aborted && performance.now() - firstMs > 200)
      process.exit(EXIT.interrupted);
    firstMs ||= performance.now();
    controller.abort();
  };
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, onSignal);
  return controller.signal;
}
