import { BUILT_IN } from "../core/built-in.ts";
import { counted } from "../core/units.ts";
import {
  acrossWays,
  type Check,
  gravest,
  HTTP_ONLY,
  type Judgement,
  notTested,
  UNREACHED,
} from "./check.ts";
import { affinity } from "./instances/affinity.ts";
import { inputRounds } from "./instances/input-rounds.ts";
import { likeness } from "./instances/likeness.ts";

export const check: Check = async (subject) => {
  if (!subject.isHttp) return HTTP_ONLY;
  const { lab, ways } = subject;
  const comparing = Promise.all(ways.map((way) => likeness(subject, way)));
  subject.comparing = comparing;
  const likenesses = await comparing;
  const judgements: (Judgement | undefined)[] = [];
  // One request at a time: requests in step with each other could all land on the right backend.
  for (const [index, way] of ways.entries()) {
    const routed = await (way.hasSession ? affinity : inputRounds)(subject, way);
    judgements.push(gravest([routed, likenesses[index]]));
  }
  const judged = acrossWays(ways, judgements);
  if (judged === UNREACHED) return judged;

  const { target, expectInstances = 1 } = lab.plan;
  const header = (target.kind === "http" && target.instanceHeader) || BUILT_IN.instanceHeader;
  const names = lab.probes.flatMap(({ recordings }) =>
    recordings.flatMap(({ headers }) => headers.get(header) ?? []),
  );
  const seen = new Set(names).size;
  const evidence = { ...judged.evidence, instancesSeen: seen || undefined };
  const count =
    seen > 0
      ? `${counted(seen, "instance")} answered.`
      : "Nothing shows how many instances answered; --instance-header can.";
  const summary = `${judged.summary} ${count}`;
  if (judged.status === "fail" || Math.max(1, seen) >= expectInstances)
    return { ...judged, summary, evidence };
  const remedy =
    "Name a header that identifies the backend. Balancing by address sends one test machine to one instance, so check from another too.";
  return { ...notTested(`${summary} ${expectInstances} were expected.`, remedy), evidence };
};
