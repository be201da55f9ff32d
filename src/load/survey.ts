import { playedBy } from "../clients/known.ts";
import { estimateTokens } from "../clients/limits.ts";
import type { Finding } from "../core/finding.ts";
import { nestsDeeperThan } from "../core/json.ts";
import { StartError } from "../core/start-error.ts";
import { serverName } from "../mcp/handshake.ts";
import { listAll, listTools } from "../mcp/lists.ts";
import { isModern, NEWEST_HANDSHAKE } from "../mcp/protocol.ts";
import { secretsOf } from "../mcp/target.ts";
import { MAX_SCHEMA_DEPTH } from "../mcp/tools.ts";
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
  const older = playedBy(plan.load).find(({ handshakeOnly }) => handshakeOnly)?.name;
  const found = [];
  for (const target of targetsOf(plan)) {
    const flows = plan.flows.filter((flow) => (flow.target ?? plan.target) === target);
    const calls = flows.flatMap(callsOf);
    found.push(
      await withPreflight(target, options, signal, (preflight) => explore(preflight, calls, older)),
    );
  }
  const servers = found.map(({ server }) => server);
  const quote = (text: string) => secrets.excerpt(text, MAX_PROBLEM_LENGTH);
  const { problems, oddities, couldBeTasks } = checkCalls(plan, servers, secrets);
  if (problems.length > 0) throw refuse(problems.map(quote));

  const called = new Set(plan.flows.flatMap(callsOf).map(({ params }) => params.name));
  const warning =
    (id: string) =>
    (summary: string): Finding => ({ id, status: "warn", summary, evidence: {} });
  return {
    servers: servers.map(({ tools, ...server }) => ({
      ...server,
      tools: tools.filter(({ name }) => called.has(name)),
    })),
    info: found[0]?.info as TargetInfo,
    warnings: [
      ...oddities.map(quote).map(warning("arguments")),
      ...couldBeTasks.map((name) => ({
        ...warning("task-unused")(`"${quote(name)}" can run as a task, and was called plainly.`),
        fix: "If your clients ask for a task, put `task: true` on its step in a scenario. `task: false` ends this warning.",
      })),
      ...credentialWarnings(plan, usedForMs).map(warning("credentials")),
    ],
  };
}

/** `older` names a client to be played that cannot speak without a handshake. */
async function explore(
  { target, contact, detector, contactMs, refusal }: Preflight,
  calls: CallStep[],
  older: string | undefined,
) {
  const { session } = contact;
  // Each page counts as a call, so a list that never ends would pass as one failure in a thousand.
  for (const method of new Set(calls.filter(({ paged }) => paged).map(({ method }) => method))) {
    const { failure } = await listAll(session, method);
    if (failure?.code === "ENDLESS_LIST") throw refusal(`Cannot finish ${method} on`, failure);
  }
  const needsTools = calls.some(({ method }) => method === "tools/call");
  const listed = needsTools ? await listTools(session) : { value: [] };
  if (listed.failure !== undefined) throw refusal("Cannot list the tools of", listed.failure);
  const mayHaveOther = isModern(contact.protocol) && target.protocol === undefined;
  const other = mayHaveOther
    ? await detector.open(contact.protocol.transport, NEWEST_HANDSHAKE, 2000 + 2 * contactMs)
    : undefined;
  const needsOther = mayHaveOther && older !== undefined;
  if (needsOther && other?.failure)
    throw new StartError(
      `${older} opens with initialize, and ${addressOf(target)} speaks only ${contact.version}. For a release of it that speaks that too, give --protocol ${contact.version}.`,
    );
  const used = (needsOther ? other?.value : undefined) ?? contact;
  const { protocol } = used;
  const listBytes = Buffer.byteLength(
    listed.value
      .filter((tool) => !nestsDeeperThan(MAX_SCHEMA_DEPTH, tool))
      .map((tool) => JSON.stringify(tool))
      .join(),
  );
  const info: TargetInfo = {
    address: addressOf(target),
    transport: target.kind === "module" ? "custom" : protocol.transport,
    protocolVersion: protocol.version,
    ...(other?.value && !needsOther && { otherProtocolVersion: other.value.version }),
    server: serverName(contact, session.endpoint.secrets),
    isStateless: isModern(protocol) || used.session.transport.hasSession === false,
    ...(needsTools && {
      toolList: {
        tools: listed.value.length,
        bytes: listBytes,
        estimatedTokens: estimateTokens(listBytes),
      },
    }),
  };
  return { info, server: { protocol, offersTasks: contact.offersTasks, tools: listed.value } };
}
