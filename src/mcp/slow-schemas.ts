import { createContext, Script } from "node:vm";

/** Far beyond any real schema, even on a busy machine. */
const BUDGET_MS = 1000;
/** References can multiply the work, and a pattern can backtrack for ever. */
const MAY_BE_SLOW = /"\$\w*ref"|"pattern|"uniqueItems"|^.{10000}/is;

export const mayBeSlow = (schema: object): boolean => MAY_BE_SLOW.test(JSON.stringify(schema));

const CALL_JOB = new Script("job()");
let sandbox: { job?: unknown } | undefined;

/** Only a script's timeout can stop synchronous work. It costs a thread, so plain schemas are spared it. */
export function inTime<T>(job: () => T): T {
  sandbox ??= createContext();
  sandbox.job = job;
  return CALL_JOB.runInContext(sandbox, { timeout: BUDGET_MS });
}

export const isOutOfTime = (error: unknown): boolean =>
  (error as NodeJS.ErrnoException).code === "ERR_SCRIPT_EXECUTION_TIMEOUT";
