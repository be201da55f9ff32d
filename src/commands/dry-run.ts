import { range } from "../core/numbers.ts";
import { shorten } from "../core/text.ts";
import { rehearse } from "../load/rehearsal.ts";
import { Script, type Server } from "../load/script.ts";
import { secretsOfPlan } from "../load/survey.ts";
import { MODERN_VERSION } from "../mcp/protocol.ts";
import { type Plan, targetsOf } from "../scenario/plan.ts";

/** Enough to see placeholders vary, on about one screen. */
const [SHOWN_FLOWS, MAX_REQUEST_CHARS] = [5, 2000];

/** The requests of a plan's first flows, as JSON with no secret. Nothing is contacted, so no schema types a cell. */
export function dryRun(plan: Plan): { flow: string; requests: string[] }[] {
  const secrets = secretsOfPlan(plan);
  const unknown: Server = { protocol: { transport: "stdio", version: MODERN_VERSION }, tools: [] };
  const script = new Script(
    plan,
    targetsOf(plan).map(() => unknown),
    secrets,
  );
  return range(Math.min(SHOWN_FLOWS, plan.load.count ?? Infinity)).flatMap((flowNumber) => {
    const flow = script.flows[script.indexOfFlow(flowNumber)];
    const calls = flow ? rehearse(flow, flowNumber, plan.load.clients) : [];
    const requests = calls.map(({ call, params }) =>
      shorten(
        secrets.scrub(JSON.stringify({ method: call.step.method, params })),
        MAX_REQUEST_CHARS,
      ),
    );
    return { flow: flow?.name ?? "", requests };
  });
}
