import { counted, formatMs } from "../core/units.ts";
import { isModern } from "../mcp/protocol.ts";
import { abilitiesOf } from "../transport/all.ts";
import type { Check } from "./harness/context.ts";
import {
  couldNotProbe,
  fail,
  inEveryVariant,
  notTested,
  pass,
  THROTTLED,
} from "./harness/judgement.ts";
import { carriesProgress, streamOf } from "./harness/traffic.ts";
import { replayFaults } from "./judges/replay.ts";
import { timeCall } from "./probes/slow-call.ts";
import type { ToolCall } from "./probes/tool-call.ts";
import { callTool } from "./probes/tool-call.ts";

const FIX =
  "Store every event of a stream, and on Last-Event-ID replay exactly those after it. Instances must share that store.";
const hasId = (text: string) => /^id: ?\S/m.test(text);
const valuesOf = ({ progress }: ToolCall) => progress.map(({ value }) => value);

export const check: Check = (context) =>
  inEveryVariant(
    context,
    async (variant) => {
      const { harness, tools } = context;
      if (isModern(variant.protocol) || !abilitiesOf(variant.protocol).hasReplyStreams)
        return undefined;
      if (!variant.probe.recordings.some(({ text }) => hasId(text))) return undefined;
      if (tools.slow === undefined)
        return (
          context.withoutSlowTool ??
          notTested(
            "The server offers event ids, but no slow tool was named.",
            "Name one with --slow-tool.",
          )
        );

      const [one, other] = await Promise.all([
        timeCall(context, variant, tools.slow),
        timeCall(context, variant, tools.slow),
      ]);
      if (one.failure !== undefined) return couldNotProbe(context, one.failure);
      if (other.failure !== undefined) return couldNotProbe(context, other.failure);
      const { endMs, eventsMs } = one.value.timing;
      const isOnGet = one.value.sideStream !== undefined;
      const { value: client, failure } = await context.connect(variant, {
        timeoutMs: 2 * endMs + context.patienceMs,
        listens: isOnGet,
      });
      if (failure !== undefined) return couldNotProbe(context, failure);

      // The client stays away while events happen, so that there is something to replay.
      const awayMs = (endMs - (eventsMs[0] ?? 0)) / 2;
      let wasCut = false;
      const dropped = await callTool(context, client, tools.slow, {
        onSent: async (own) => {
          const stream = isOnGet ? streamOf(client) : own;
          await harness.until(endMs, () => own?.end ?? carriesProgress(stream));
          if (stream?.status !== 200 || stream.end || !hasId(stream.text)) return;
          wasCut = true;
          stream.cut(awayMs);
        },
      });
      if (!wasCut || eventsMs.length < 2)
        return notTested(
          "No progress arrived in time to drop the stream after it.",
          "Name a tool that reports progress for two seconds or more, and see that `buffering` passes.",
        );
      // The result does not wait for a replay on another stream.
      if (isOnGet)
        await harness.until(context.patienceMs, () => dropped.progress.length >= eventsMs.length);

      if (dropped.call.failure?.status === 429) return THROTTLED;
      const away = `After a drop of ${formatMs(awayMs)} and Last-Event-ID`;
      if (dropped.call.failure)
        return fail(
          `${away}, the result never came: ${context.describe(dropped.call.failure)}.`,
          {},
          FIX,
        );
      const faults = replayFaults(valuesOf(dropped), [valuesOf(one.value), valuesOf(other.value)]);
      const { lost, repeated } = faults;
      const all = counted(eventsMs.length, "event");
      if (lost || repeated)
        return fail(
          `${away}, of ${all} ${lost ?? 0} were lost and ${repeated} repeated.`,
          faults,
          FIX,
        );
      if (lost === undefined)
        return notTested(
          `${away}, the result came, but the tool's progress varies too much to show a loss.`,
          "Name a tool with fixed steps.",
        );
      return pass(`${away}, each of ${all} and the result arrived once.`, faults);
    },
    notTested("The server offers no event ids, so its streams cannot be resumed."),
  );
