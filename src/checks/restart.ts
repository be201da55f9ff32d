import { type Judgement, warn } from "./check.ts";
import type { Subject } from "./subject.ts";

const RETRY_MS = 500;

/** One hold, and whether a restart of the server would explain what it lost. */
export interface Round {
  judgement: Judgement;
  mayBeRestart: boolean;
}

/** Holds once more where a restart would explain a failure: a limit strikes again, and a restart does not. */
export async function unlessRestarted(
  subject: Subject,
  hold: (round: 0 | 1) => Promise<Round>,
): Promise<Judgement> {
  const { judgement: first, mayBeRestart } = await hold(0);
  if (first.status !== "fail" || !mayBeRestart) return first;
  await comeBack(subject);
  const { judgement: second } = await hold(1);
  if (second.status === "fail") return second;
  const summary = `All that was held was lost at one moment, as when the server restarts, so it was held again. ${second.summary}`;
  return second.status === "not-tested"
    ? { ...second, summary }
    : warn(
        summary,
        { ...second.evidence, fault: "restart" },
        second.fix ?? "Check again while the server is left alone.",
      );
}

async function comeBack(subject: Subject): Promise<void> {
  const { lab, ways } = subject;
  const endMs = performance.now() + lab.plan.timeoutMs;
  while (ways[0] && !lab.isClosed && performance.now() < endMs) {
    if ((await subject.visit(ways[0])).value) return;
    await lab.until(RETRY_MS);
  }
}
