import { formatMs } from "../core/units.ts";
import { reproduction } from "./advice/curl.ts";
import { cutFinding } from "./advice/cut-finding.ts";
import { type Check, couldNotProbe, inEveryWay, notTested, pass, warn } from "./check.ts";
import { cutOf, isLost, settleFates } from "./judges/cuts.ts";
import { busyLongCall, longCall } from "./probes/long-calls.ts";

export const check: Check = (subject) =>
  inEveryWay(subject, async (way) => {
    const { lab, tools } = subject;
    if (tools.long === undefined) {
      const remedy =
        "Give --slow-tool with --long-args that make it run about as long as --hold, or check `mcp-soak serve` behind the same proxy.";
      return notTested("No long call was named.", remedy);
    }
    const calls = await Promise.all([
      longCall(subject, way, tools.long, false),
      longCall(subject, way, tools.long, false),
      busyLongCall(subject, way, tools.long),
    ]);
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
    return pass(
      `Calls with progress and without survived ${formatMs(survivedMs)}; longer untested.`,
      { survivedMs },
    );
  });
