import type { Finding } from "../core/finding.ts";
import { serverName } from "../mcp/handshake.ts";
import { listAll, listTools } from "../mcp/lists.ts";
import { isModern, NEWEST_HANDSHAKE } from "../mcp/protocol.ts";
import { secretsOf } from "../mcp/target.ts";
import type { Trace } from "../mcp/trace.ts";
import { addressOf } from "../result/masking.ts";
import type { TargetInfo } from "../result/schema.ts";
import { type CallStep, callsOf, lengthMs, type Plan, targetsOf } from "../scenario/plan.ts";
import { refuse } from "../scenario/problems.ts";
import type { Secrets } from "../secrets/secrets.ts";
import { credentialWarnings } from "./credential-warnings.ts";
import { type Preflight, withPreflight } from "./preflight.ts";
import { checkCalls } from "./rehearsal.ts";
import type { Server } from "./script.ts";

/** Room for a tool's name, its arguments and a suggestion. */
const MAX_PROBLEM_LENGTH = 600;

/** What is learnt once, before any load. Plain data. */
export interface Survey {
  /** One for each of `targetsOf(plan)`. */
  servers: Server[];
  /** Of the first. */
  info: TargetInfo;
  warnings: Finding[];
}

export const secretsOfPlan = (plan: Plan): Secrets =>
  targetsOf(plan).reduce<Secrets | undefined>(
    (secrets, target) => secretsOf(target, undefined, secrets),
    undefined,
  ) as Secrets;

export interface SurveyOptions {
  signal?: AbortSignal | undefined;
  trace?: Trace | undefined;
  /** How long the credentials must last, where that is more than one run of the plan. */
  usedForMs?: number;
}

/** Detects each transport, and checks the plan's calls against the servers' tools. */
export async function survey(
  plan: Plan,
  { signal, trace, usedForMs = lengthMs(plan.load) }: SurveyOptions = {},
): Promise<Survey> {
  const { timeoutMs, maxMessageBytes } = plan.load;
  const secrets = secretsOfPlan(plan);
  const options = {
    timeoutMs,
    maxMessageBytes,
    secrets,
    trace,
    answers: plan.answers,
    notify() {},
  };
  const found = [];
  for (const target of targetsOf(plan)) {
    const flows = plan.flows.filter((flow) => (flow.target ?? plan.target) === target);
    const calls = flows.flatMap(callsOf);
    found.push(
      await withPreflight(target, options, signal, (preflight) => explore(preflight, calls)),
    );
  }
  const servers = found.map(({ server }) => server);
  const quote = (text: string) => secrets.excerpt(text, MAX_PROBLEM_LENGTH);
  const { problems, oddities } = checkCalls(plan, servers, secrets);
  if (problems.length > 0) throw refuse(problems.map(quote));

  const called = new Set(plan.flows.flatMap(callsOf).map(({ params }) => params.name));
  const warning =
    (id: string) =>
    (summary: string): Finding => ({ id, status: "warn", summary, evidence: {} });
  return {
    servers: servers.map(({ protocol, tools }) => ({
      protocol,
      tools: tools.filter(({ name }) => called.has(name)),
    })),
    info: found[0]?.info as TargetInfo,
    warnings: [
      ...oddities.map(quote).map(warning("arguments")),
      ...credentialWarnings(plan, usedForMs).map(warning("credentials")),
    ],
  };
}

async function explore(
  { target, contact, detector, contactMs, refusal }: Preflight,
  calls: CallStep[],
) {
  const { protocol, session } = contact;
  // Each page counts as a call, so a list that never ends would pass as one failure in a thousand.
  for (const method of new Set(calls.filter(({ paged }) => paged).map(({ method }) => method))) {
    const { failure } = await listAll(session, method);
    if (failure?.code === "ENDLESS_LIST") throw refusal(`Cannot finish ${method} on`, failure);
  }
  const needsTools = calls.some(({ method }) => method === "tools/call");
  const listed = needsTools ? await listTools(session) : { value: [] };
  if (listed.failure !== undefined) throw refusal("Cannot list the tools of", listed.failure);
  const mayHaveOther = isModern(protocol) && target.protocol === undefined;
  const other = mayHaveOther
    ? await detector.open(protocol.transport, NEWEST_HANDSHAKE, 2000 + 2 * contactMs)
    : undefined;
  const info: TargetInfo = {
    address: addressOf(target),
    transport: target.kind === "module" ? "custom" : protocol.transport,
    protocolVersion: protocol.version,
    ...(other?.value && { otherProtocolVersion: other.value.version }),
    server: serverName(contact, session.endpoint.secrets),
  };
  return { info, server: { protocol, tools: listed.value } };
}
