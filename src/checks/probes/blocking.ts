import type { CheckContext } from "../harness/context.ts";
import { couldNotProbe, type Judgement, seeFinding } from "../harness/judgement.ts";
import { judgeBystanders, overlap } from "../judges/company.ts";
import { watchSlowCall } from "./bystanders.ts";
import { ifRepeated } from "./repeated.ts";
import { callTool } from "./tool-call.ts";

/** Faults under which each call of the slow tool would stall the probes of every check. */
const STALLS_OTHERS: unknown[] = ["blocking-tool", "calls-in-turn", "untimed"];
/** A busy moment, here or at the server, spoils the timing of one call and not of the next. */
const SPARE_TRIES = 2;

export interface SlowToolTest {
  /** Resolves as soon as other probes may go on. */
  mayGoOn: Promise<unknown>;
  /** `callMs` is the slow tool's time, where it works. */
  outcome: Promise<{ judgement?: Judgement | undefined; callMs?: number | undefined }>;
}

/** Whether the slow tool holds up other requests. If it does, no check calls it again. */
export function testSlowTool(context: CheckContext): SlowToolTest {
  let goOn = () => {};
  const undisturbed = new Promise<void>((resolve) => {
    goOn = resolve;
  });
  const outcome = watch(context, goOn);
  return { outcome, mayGoOn: Promise.race([undisturbed, outcome]) };
}

async function watch(context: CheckContext, goOn: () => void): SlowToolTest["outcome"] {
  const { tools, variants } = context;
  const [{ slow }, [variant]] = [tools, variants];
  if (slow === undefined || variant === undefined) return {};
  let callMs: number | undefined;
  let spareTries = SPARE_TRIES;
  const judgement = await ifRepeated(async function test(): Promise<Judgement | undefined> {
    const { value: watched, failure } = await watchSlowCall(context, variant, slow, goOn);
    if (failure !== undefined) return couldNotProbe(context, failure);
    callMs = watched.failure ? undefined : watched.callMs;
    const judged = judgeBystanders(watched, slow.name, context.describe);
    if (judged?.status === "not-tested" && !watched.failure && spareTries-- > 0) return test();
    if (judged?.status === "fail" || watched.failure === undefined) return judged;
    const { value: alone } = await context.connect(variant);
    if (alone === undefined || (await callTool(context, alone, slow)).call.failure)
      return couldNotProbe(context, watched.failure);
    return overlap(
      `A call to "${slow.name}" works alone, and fails beside other requests: ${context.describe(watched.failure)}.`,
      watched.failure,
    );
  });
  if (STALLS_OTHERS.includes(judgement?.evidence.fault)) {
    const holds = judgement?.status === "fail" ? "holds" : "may hold";
    context.withoutSlowTool = seeFinding(
      "concurrency",
      `The slow tool ${holds} up other requests.`,
    );
    Object.assign(tools, { slow: undefined, long: undefined });
  }
  return { judgement, callMs };
}
