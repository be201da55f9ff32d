import { formatMs } from "../core/units.ts";
import { reproduction } from "./advice/curl.ts";
import { cutFinding } from "./advice/cut-finding.ts";
import type { CheckContext } from "./harness/context.ts";
import {
  acrossVariants,
  type Check,
  couldNotProbe,
  type Judgement,
  notTested,
  pass,
  warn,
} from "./harness/judgement.ts";
import type { ToolUse } from "./harness/plan.ts";
import { unlessRestarted } from "./harness/second-hold.ts";
import type { ProtocolVariant } from "./harness/variants.ts";
import { cutOf, isLost, settleFates, wereCutTogether } from "./judges/cuts.ts";
import { AT_ONCE_MS, staggerMs } from "./probes/lifetimes.ts";
import { busyLongCall, type LongCall, longCall } from "./probes/long-calls.ts";

const NAME_A_CALL =
  "Give --slow-tool with --long-args that make it run about as long as --hold, or check `mcp-soak serve` behind the same proxy.";

export const waitsForHold = true;

export const check: Check = async (context) => {
  const {
    variants,
    tools: { long },
  } = context;
  if (long === undefined) return notTested("No long call was named.", NAME_A_CALL);
  return unlessRestarted(context, async (round) => {
    const made = await Promise.all(
      variants.map((variant) => makeCalls(context, variant, long, round)),
    );
    return {
      judgement: acrossVariants(
        variants,
        made.map((calls) => judgeCalls(context, calls)),
      ),
      mayBeRestart: made.some((calls) =>
        wereCutTogether(calls.flatMap(({ lifetime }) => lifetime ?? [])),
      ),
    };
  });
};

/** Two quiet calls, since one cut may be chance, and a busy one to tell idle from total. */
const makeCalls = (context: CheckContext, variant: ProtocolVariant, use: ToolUse, round: number) =>
  Promise.all([
    longCall(context, variant, use, false),
    context.harness
      .until(staggerMs(context.harness.plan.holdMs))
      .then(() => longCall(context, variant, use, false)),
    busyLongCall(context, variant, use, round),
  ]);

function judgeCalls(context: CheckContext, calls: LongCall[]): Judgement {
  const { harness } = context;
  const failure = calls.find((one) => one.failure)?.failure;
  if (failure !== undefined) return couldNotProbe(context, failure);

  const lifetimes = settleFates(calls.flatMap(({ lifetime }) => lifetime ?? []));
  const cut = cutOf(lifetimes);
  if (cut !== undefined) {
    const { client, recording } = calls[lifetimes.findIndex(isLost)] ?? {};
    return cutFinding(context, "call", cut, client && reproduction(harness, client, recording));
  }
  const survivedMs = Math.round(Math.min(...lifetimes.map(({ ageMs }) => ageMs)));
  if (lifetimes.some(({ fate }) => fate === "unproven")) {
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
