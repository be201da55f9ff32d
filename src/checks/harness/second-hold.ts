import { type Cut, cutsAgree, isLost, type Lifetime } from "../judges/cuts.ts";
import type { CheckContext } from "./context.ts";
import { type Judgement, warn } from "./judgement.ts";

/** Between tries to reach a server that is restarting. */
const RETRY_MS = 500;

/** One hold, and whether a restart of the server would explain what it lost. */
export interface Round {
  judgement: Judgement;
  mayBeRestart: boolean;
}

/**
 * Weighs a cut together with all that were lost before it, in this hold or the first, and adds its own to those.
 * Until two of them agree, a restart or chance would explain them as well as a limit.
 */
export function weigh(cut: Cut, lifetimes: Lifetime[], lost: Lifetime[]) {
  lost.push(...lifetimes.filter(isLost));
  const agree = cutsAgree(lost, cut);
  const isRepeated = cut.isRepeated || (agree && lost.length > 1);
  return { cut: { ...cut, isRepeated }, mayBeRestart: !agree };
}

/** Holds once more where a restart would explain a failure: a limit strikes again, and a restart does not. */
export async function unlessRestarted(
  context: CheckContext,
  hold: (round: 0 | 1) => Promise<Round>,
): Promise<Judgement> {
  const { judgement: first, mayBeRestart } = await hold(0);
  if (first.status === "pass" || first.status === "not-tested" || !mayBeRestart) return first;
  await comeBack(context);
  const { judgement: second } = await hold(1);
  if (second.status === "fail") return second;
  const summary = `The first try was cut short, perhaps by a restart, so it was repeated. ${second.summary}`;
  return second.status === "not-tested"
    ? { ...second, summary }
    : warn(
        summary,
        { ...second.evidence, fault: "restart" },
        second.fix.length > 0 ? second.fix : "Check again while the server is left alone.",
      );
}

async function comeBack(context: CheckContext): Promise<void> {
  const { harness, variants } = context;
  const endMs = performance.now() + harness.plan.timeoutMs;
  while (variants[0] && !harness.isClosed && performance.now() < endMs) {
    if ((await context.connect(variants[0])).value) return;
    await harness.until(RETRY_MS);
  }
}
