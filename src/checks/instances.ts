import { BUILT_IN } from "../core/built-in.ts";
import { counted } from "../core/units.ts";
import type { Check } from "./harness/context.ts";
import {
  acrossVariants,
  gravest,
  HTTP_ONLY,
  type Judgement,
  notTested,
} from "./harness/judgement.ts";
import { affinity } from "./probes/affinity.ts";
import { inputRounds } from "./probes/input-rounds.ts";
import { likeness } from "./probes/likeness.ts";
import { taskRouting } from "./probes/task-routing.ts";

const TASKS_UNTRIED = "Its tasks were not tried; name a tool that runs as one with --tool.";

export const check: Check = async (context) => {
  if (!context.isHttp) return HTTP_ONLY;
  const { harness, variants } = context;
  const comparing = Promise.all(variants.map((variant) => likeness(context, variant)));
  context.comparing = comparing;
  const likenesses = await comparing;
  const judgements: (Judgement | undefined)[] = [];
  let hasTriedTasks = false;
  // One request at a time: requests in step with each other could all land on the right backend.
  for (const [index, variant] of variants.entries()) {
    const routed = await (variant.hasSession ? affinity : inputRounds)(context, variant);
    const tasks = await taskRouting(context, variant);
    hasTriedTasks ||= tasks !== undefined;
    judgements.push(gravest([routed, tasks, likenesses[index]]));
  }
  const judged = acrossVariants(variants, judgements);
  if (judged.status === "not-tested") return judged;

  const { target, expectInstances = 1 } = harness.plan;
  const header = (target.kind === "http" && target.instanceHeader) || BUILT_IN.instanceHeader;
  const names = harness.recordings.flatMap(({ headers }) => headers.get(header) ?? []);
  const seen = new Set(names).size;
  const evidence = { ...judged.evidence, instancesSeen: seen || undefined };
  const count =
    seen > 0
      ? `${counted(seen, "instance")} answered.`
      : "Only one instance may have answered: give --instance-header to count them.";
  const untried = !hasTriedTasks && variants.some(({ offersTasks }) => offersTasks);
  const summary = `${judged.summary} ${count}${untried ? ` ${TASKS_UNTRIED}` : ""}`;
  if (judged.status === "fail" || Math.max(1, seen) >= expectInstances)
    return { ...judged, summary, evidence };
  const remedy =
    "Name a header that identifies the backend. Balancing by address sends one test machine to one instance, so check from another too.";
  return { ...notTested(`${summary} ${expectInstances} were expected.`, remedy), evidence };
};
