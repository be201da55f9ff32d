import type { FailureKind } from "../core/failure.ts";
import { counted } from "../core/units.ts";
import { isModern } from "../mcp/protocol.ts";
import type { CheckContext } from "./harness/context.ts";
import {
  acrossVariants,
  type Conclusion,
  couldNotProbe,
  type Fix,
  fail,
  isToolRefusal,
  type Judgement,
  pass,
} from "./harness/judgement.ts";
import { investigate } from "./harness/obstacles.ts";
import { MessageInspector } from "./interop/inspector.ts";
import { culpritOf, leftTo, unlessFoundBy } from "./interop/overlaps.ts";
import { outputSchemasOf, toolListBreakages } from "./interop/tool-list.ts";
import { type ClientsTried, retried, tryClients } from "./interop/try-clients.ts";
import { HANDSHAKE } from "./interop/visit.ts";

/** While other checks run, a step that takes longer is left until they are over. */
const BRIEF_MS = 10_000;
/** These come of our own limits, or of checking too eagerly. */
const NO_VERDICT: FailureKind[] = ["rate-limited", "too-large", "not-sent"];

export const check = async (context: CheckContext): Promise<Conclusion> => {
  const { harness, variants } = context;
  const watched = variants.map((variant) => {
    const outputSchemas = outputSchemasOf(variant);
    return {
      variant,
      outputSchemas,
      inspector: new MessageInspector(context, variant, outputSchemas),
    };
  });
  harness.onMessage = (probe, protocol, message, text, call) => {
    const { target } = harness.plan;
    if (target.kind === "http" && probe.target.kind === "http" && probe.target.url !== target.url)
      return;
    watched
      .find(
        ({ variant }) =>
          variant.protocol.transport === protocol.transport &&
          isModern(variant.protocol) === isModern(protocol),
      )
      ?.inspector.add(probe, message, text, call);
  };

  const limitMs = Math.min(harness.plan.timeoutMs, BRIEF_MS);
  const early = await Promise.all(
    watched.map(async ({ variant, outputSchemas, inspector }) => {
      const [trial, listed] = await Promise.all([
        tryClients(context, variant, limitMs),
        toolListBreakages(context, variant, outputSchemas),
      ]);
      return { variant, inspector, trial, listed };
    }),
  );

  return async (others) => {
    const parts = await Promise.all(
      early.map(async ({ variant, inspector, listed, trial: first }) => {
        const trial = culpritOf(first.stop, others)
          ? first
          : await retried(context, variant, first);
        const breakages = [...(await inspector.breakages()), ...listed, ...trial.breakages];
        const said = breakages.map((breakage) => unlessFoundBy(others, breakage));
        const isExplained = said.some(({ status }) => status === "fail");
        const ending =
          trial.stop === undefined || isExplained
            ? passed(context, inspector.count, trial)
            : (leftTo(culpritOf(trial.stop, others)) ??
              (await stopped(context, trial.stop, trial.fix)));
        return [...said, ending];
      }),
    );
    return withAllFaults(acrossVariants(variants, parts), parts.flat());
  };
};

function passed({ tools }: CheckContext, messages: number, { habits }: ClientsTried): Judgement {
  const fit = `${counted(messages, "message")} fit the official schemas`;
  const taken = `${counted(habits, "habit")} of other clients were accepted`;
  const uncalled = Object.keys(tools).length > 0 ? "" : "; no tool was called";
  return pass(`${fit}, and ${taken}${uncalled}.`, { messages, habits });
}

/** Even our own client could not finish, and no other check has said why. */
async function stopped(
  context: CheckContext,
  stop: NonNullable<ClientsTried["stop"]>,
  fix: Fix,
): Promise<Judgement> {
  const { step, failure, isOurs } = stop;
  const isOurDoing =
    (context.failedRequests.get(failure)?.isToolCall && isToolRefusal(failure)) ||
    NO_VERDICT.includes(failure.kind);
  if (!isOurs || isOurDoing || step === HANDSHAKE)
    return investigate(context, couldNotProbe(context, failure));
  // The official clients overlook some things that ours does not, so none is named for those.
  const isOurStandard = failure.kind === "protocol";
  const advice = "Look for this request in the server's log. What it offers, it must serve.";
  return fail(
    `${isOurStandard ? "Each time" : "For every client"}, ${step} fails (${context.describe(failure)}).`,
    { fault: "unusable", clients: isOurStandard ? [] : ["typescript-sdk", "python-sdk"] },
    [advice, fix],
  );
}

/** The summary gives the gravest faults, and the evidence names them all. */
function withAllFaults(judgement: Judgement, parts: Judgement[]): Judgement {
  const all = (key: string) => [...new Set(parts.flatMap(({ evidence }) => evidence[key] ?? []))];
  return {
    ...judgement,
    causes: judgement.status === "fail" ? ["protocol"] : [],
    evidence: { ...judgement.evidence, faults: all("fault"), clients: all("clients") },
  };
}
