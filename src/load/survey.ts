import type { Failure } from "../core/failure.ts";
import type { Finding } from "../core/finding.ts";
import { nestsDeeperThan } from "../core/json.ts";
import { range } from "../core/numbers.ts";
import type { Secrets } from "../core/secrets.ts";
import { StartError } from "../core/start-error.ts";
import { counted, formatMs } from "../core/units.ts";
import { unlessAborted } from "../core/waiting.ts";
import { tokenSourceFor } from "../http/credentials.ts";
import { expiryOf } from "../http/tokens.ts";
import { adviceFor } from "../mcp/advice.ts";
import { type Contact, Detector } from "../mcp/detect.ts";
import { type EndpointOptions, openEndpoint } from "../mcp/endpoint.ts";
import { serverName } from "../mcp/handshake.ts";
import { listTools } from "../mcp/lists.ts";
import { HANDSHAKE_VERSIONS, isModern } from "../mcp/protocol.ts";
import { secretsOf, type Target } from "../mcp/target.ts";
import { callProblems, MAX_SCHEMA_DEPTH, schemaChecker } from "../mcp/tools.ts";
import type { Trace } from "../mcp/trace.ts";
import { addressOf } from "../result/masking.ts";
import type { TargetInfo } from "../result/schema.ts";
import { callsOf, lengthMs, type Plan, targetsOf } from "../scenario/plan.ts";
import { refuse } from "../scenario/problems.ts";
import { rehearse, STAND_IN } from "./rehearsal.ts";
import { Script, type Server } from "./script.ts";

const MAX_PROBLEM_LENGTH = 600;
/** How many runs of each flow have their arguments checked against the tool's schema. */
const REHEARSED_FLOWS = 20;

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

/** Detects each transport, and checks the plan's calls against the servers' tools. */
export async function survey(plan: Plan, signal?: AbortSignal, trace?: Trace): Promise<Survey> {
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
    const names = flows
      .flatMap(callsOf)
      .flatMap(({ method, params }) => (method === "tools/call" ? [params.name] : []));
    found.push(
      await withContact(target, options, signal, (meeting) => explore(meeting, names.length > 0)),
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
      ...credentialWarnings(plan).map(warning("credentials")),
    ],
  };
}

export interface Meeting {
  target: Target;
  contact: Contact;
  detector: Detector;
  /** How long making contact took. */
  contactMs: number;
  refusal(what: string, failure: Failure): StartError;
}

/** Makes contact with a target for the length of a job, or says why it cannot. */
export async function withContact<T>(
  target: Target,
  options: EndpointOptions,
  signal: AbortSignal | undefined,
  job: (meeting: Meeting) => Promise<T>,
): Promise<T> {
  const refusal = (what: string, failure: Failure) =>
    new StartError(
      `${what} ${addressOf(target)}: ${options.secrets.describe(failure)}\n${adviceFor(failure, target)}`,
    );
  const endpoint = await unlessAborted(signal, openEndpoint(target, options));
  if (endpoint === undefined) throw signal?.reason;
  const detector = new Detector(endpoint);
  const detect = async () => {
    const tokens = "url" in target && target.auth && tokenSourceFor(target, target.auth);
    const offered = tokens ? tokens.header : "";
    const first = await detector.detect();
    if (!tokens || first.failure?.status !== 401) return first;
    // A token kept from an earlier job may have been revoked since.
    return tokens.lend(offered).then(
      () => detector.detect(),
      () => first,
    );
  };
  const meet = async () => {
    const startMs = performance.now();
    const { value: contact, failure } = await detect();
    if (failure !== undefined) throw refusal("Cannot reach", failure);
    return {
      done: await job({
        target,
        contact,
        detector,
        contactMs: performance.now() - startMs,
        refusal,
      }),
    };
  };
  const outcome = await unlessAborted(signal, meet()).finally(() =>
    detector.close().then(endpoint.close),
  );
  if (outcome === undefined) throw signal?.reason;
  return outcome.done;
}

async function explore(
  { target, contact, detector, contactMs, refusal }: Meeting,
  needsTools: boolean,
) {
  const { protocol, session } = contact;
  const listed = needsTools ? await listTools(session) : { value: [] };
  if (listed.failure !== undefined) throw refusal("Cannot list the tools of", listed.failure);
  const mayHaveOther = isModern(protocol) && target.protocol === undefined;
  const other = mayHaveOther
    ? await detector.attempt(protocol.transport, HANDSHAKE_VERSIONS[0], 2000 + 2 * contactMs)
    : undefined;
  const info: TargetInfo = {
    address: addressOf(target),
    transport: "module" in target ? "custom" : protocol.transport,
    protocolVersion: protocol.version,
    ...(other?.value && { otherProtocolVersion: other.value.version }),
    server: serverName(contact, session.endpoint.secrets),
  };
  return { info, server: { protocol, tools: listed.value } };
}

function checkCalls(plan: Plan, servers: Server[], secrets: Secrets) {
  // A tool that cannot be called must not be compiled either: its schema may be anything.
  const usable = servers.map(({ protocol, tools }) => ({
    protocol,
    tools: tools.filter((tool) => !nestsDeeperThan(MAX_SCHEMA_DEPTH, tool)),
  }));
  const script = new Script(plan, usable, secrets);
  if (script.templates.problems.size > 0)
    return { problems: [...script.templates.problems], oddities: [] };
  const [problems, oddities] = [new Set<string>(), new Set<string>()];
  for (const flow of script.flows) {
    const { tools, protocol } = servers[flow.targetIndex] as Server;
    for (const { call, params } of range(REHEARSED_FLOWS).flatMap((flowNumber) =>
      rehearse(flow, flowNumber, plan.load.clients),
    )) {
      // A step that expects an error may send bad arguments on purpose.
      const { method, expect, checkArgs = expect?.error === undefined } = call.step;
      if (method !== "tools/call") continue;
      const checked = callProblems(
        String(params.name),
        checkArgs ? params.arguments : undefined,
        tools,
        protocol,
        STAND_IN,
      );
      for (const problem of checked.problems) problems.add(problem);
      for (const oddity of checked.warnings) oddities.add(oddity);
      if (
        expect?.outputSchema &&
        checked.tool &&
        schemaChecker(checked.tool.outputSchema)({}) === undefined
      ) {
        problems.add(
          `"${params.name}" has no outputSchema that we can read, so the step cannot expect it.`,
        );
      }
    }
  }
  return { problems: [...problems], oddities: [...oddities] };
}

function credentialWarnings(plan: Plan): string[] {
  const { clients } = plan.load;
  return targetsOf(plan).flatMap((target) => {
    const variants = target.perClient ?? [target];
    const words = variants
      .flatMap((one) => ("url" in one ? Object.values(one.headers) : []))
      .flatMap((value) => value.split(" "));
    const leftMs = words.reduce(
      (least, word) => Math.min(least, (expiryOf(word) ?? Infinity) - Date.now()),
      Infinity,
    );
    const when = leftMs > 0 ? `expires in ${formatMs(leftMs)}, before the run ends` : "has expired";
    return [
      leftMs < lengthMs(plan.load) &&
        `The token ${when}. Use --token-command or OAuth, which renew it.`,
      target.perClient &&
        variants.length < clients &&
        `${counted(clients, "client")} share ${counted(variants.length, "row")} of credentials.`,
    ].filter((one) => typeof one === "string");
  });
}
