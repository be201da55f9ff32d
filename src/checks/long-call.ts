import { formatMs } from "../core/units.ts";
import { reproduction } from "./advice/curl.ts";
import { cutFinding } from "./advice/cut-finding.ts";
import {
  acrossWays,
  type Check,
  couldNotProbe,
  type Judgement,
  notTested,
  pass,
  warn,
} from "./check.ts";
import { cutOf, isLost, settleFates, wereCutTogether } from "./judges/cuts.ts";
import type { ToolUse } from "./plan.ts";
import { AT_ONCE_MS, staggerMs } from "./probes/holds.ts";
import { busyLongCall, type LongCall, longCall } from "./probes/long-calls.ts";
import { unlessRestarted } from "./restart.ts";
import type { Subject } from "./subject.ts";
import type { Way } from "./ways.ts";

const NAME_A_CALL =
  "Give --slow-tool with --long-args that make it run about as long as --hold, or check `mcp-soak serve` behind the same proxy.";

export const holds = true;

export const check: Check = async (subject) => {
  const {
    ways,
    tools: { long },
  } = subject;
  if (long === undefined) return notTested("No long call was named.", NAME_A_CALL);
  return unlessRestarted(subject, async (round) => {
    const made = await Promise.all(ways.map((way) => makeCalls(subject, way, long, round)));
    return {
      judgement: acrossWays(
        ways,
        made.map((calls) => judgeCalls(subject, calls)),
      ),
      mayBeRestart: made.some((calls) => wereCutTogether(calls.flatMap(({ hold }) => hold ?? []))),
    };
  });
};

/** Two quiet calls, since one cut may be chance, and a busy one to tell idle from total. */
const makeCalls = (subject: Subject, way: Way, use: ToolUse, round: number) =>
  Promise.all([
    longCall(subject, way, use, false),
    subject.lab
      .until(staggerMs(subject.lab.plan.holdMs))
      .then(() => longCall(subject, way, use, false)),
    busyLongCall(subject, way, use, round),
  ]);

function judgeCalls(subject: Subject, calls: LongCall[]): Judgement {
  const { lab } = subject;
  const failure = calls.find((one) => one.failure)?.failure;
  if (failure !== undefined) return couldNotProbe(subject, failure);

  const holds = settleFates(calls.flatMap(({ hold }) => hold ?? []));
  const cut = cutOf(holds);
  if (cut !== undefined) {
    const { visitor, recording } = calls[holds.findIndex(isLost)] ?? {};
    return cutFinding(subject, "call", cut, visitor && reproduction(lab, visitor, recording));
  }
  const survivedMs = Math.round(Math.min(...holds.map(({ ageMs }) => ageMs)));
  if (holds.some(({ fate }) => fate === "unproven")) {
    const summary = `A call was still open after ${formatMs(survivedMs)}, but nothing showed that its result could arrive.`;
    return warn(
      summary,
      { survivedMs },
      "Choose --long-args that end within --hold, or hold longer.",
    );
  }
  if (survivedMs < AT_ONCE_MS)
    return notTested(`The long call took only ${formatMs(survivedMs)}.`, NAME_A_CALL);
  return pass(
    `Calls with progress and without survived ${formatMs(survivedMs)}; longer untested.`,
    { survivedMs },
  );
}
