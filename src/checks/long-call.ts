import { formatMs } from "../core/units.ts";
import { reproduction } from "./advice/curl.ts";
import { cutFinding, mishapOf } from "./advice/cut-finding.ts";
import type { Check, CheckContext } from "./harness/context.ts";
import {
  acrossVariants,
  couldNotProbe,
  type Judgement,
  notTested,
  pass,
  warn,
} from "./harness/judgement.ts";
import type { ToolUse } from "./harness/plan.ts";
import { type Round, unlessRestarted, weigh } from "./harness/second-hold.ts";
import type { ProtocolVariant } from "./harness/variants.ts";
import { cutOf, isLost, type Lifetime, settleFates } from "./judges/cuts.ts";
import { AT_ONCE_MS, staggerMs } from "./probes/lifetimes.ts";
import { busyLongCall, type LongCall, longCall } from "./probes/long-calls.ts";

const NAME_A_CALL =
  "Give --slow-tool with --long-args that make it run about as long as --hold, or check `mcp-soak serve` behind the same proxy.";

const NONE_NAMED = notTested(
  "This needs a call that lasts about as long as --hold, and none was given.",
  NAME_A_CALL,
);

export const waitsForHold = true;

export const check: Check = async (context) => {
  const { variants, tools } = context;
  // The slow call may be long enough to meet a limit, though passing one would show little.
  const use = tools.long ?? tools.slow;
  if (use === undefined) return context.withoutSlowTool ?? NONE_NAMED;
  const lost: Lifetime[] = [];
  return unlessRestarted(context, async (round) => {
    const made = await Promise.all(
      variants.map((variant) => makeCalls(context, variant, use, round)),
    );
    const judged = made.map((calls) => judgeCalls(context, calls, lost));
    return {
      judgement: acrossVariants(
        variants,
        judged.map(({ judgement }) => judgement),
      ),
      mayBeRestart: judged.some(({ mayBeRestart }) => mayBeRestart),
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

function judgeCalls(context: CheckContext, calls: LongCall[], lost: Lifetime[]): Round {
  const failure = calls.find((one) => one.failure)?.failure;
  if (failure !== undefined)
    return { judgement: couldNotProbe(context, failure), mayBeRestart: false };

  const lifetimes = settleFates(calls.flatMap(({ lifetime }) => lifetime ?? []));
  const cut = cutOf(lifetimes);
  if (cut === undefined) return { judgement: survival(context, lifetimes), mayBeRestart: false };
  const { client, recording } = calls[lifetimes.findIndex(isLost)] ?? {};
  const curl = client && reproduction(context.harness, client, recording);
  const weighed = weigh(cut, lifetimes, lost);
  const mishap =
    client && mishapOf(client.protocol, recording?.status === 200 ? "reply" : "request");
  return {
    judgement: cutFinding(context, "call", weighed.cut, curl, mishap),
    mayBeRestart: weighed.mayBeRestart,
  };
}

function survival({ harness, tools }: CheckContext, lifetimes: Lifetime[]): Judgement {
  const survivedMs = Math.round(Math.min(...lifetimes.map(({ ageMs }) => ageMs)));
  if (tools.long === undefined && survivedMs < harness.plan.holdMs) return NONE_NAMED;
  if (lifetimes.some(({ fate }) => fate === "unproven")) {
    const summary = `A call was still open after ${formatMs(survivedMs)}, but nothing showed that its result could arrive.`;
    return warn(
      summary,
      { survivedMs },
      "Choose --long-args that end within --hold, or raise --hold.",
    );
  }
  if (survivedMs < AT_ONCE_MS)
    return notTested(`The long call took only ${formatMs(survivedMs)}.`, NAME_A_CALL);
  return pass(
    `Calls with and without progress survived ${formatMs(survivedMs)}; a longer --hold tests more.`,
    { survivedMs },
  );
}
