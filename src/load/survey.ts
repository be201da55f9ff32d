import type { Failure } from "../core/failure.ts";
import type { Finding } from "../core/finding.ts";
import { StartError } from "../core/start-error.ts";
import { unlessAborted } from "../core/waiting.ts";
import { adviceFor } from "../mcp/advice.ts";
import { Detector } from "../mcp/detect.ts";
import { type Endpoint, openEndpoint } from "../mcp/endpoint.ts";
import { serverName } from "../mcp/handshake.ts";
import { listTools, type Tool } from "../mcp/lists.ts";
import { HANDSHAKE_VERSIONS, isModern, type Protocol } from "../mcp/protocol.ts";
import { secretsOf } from "../mcp/target.ts";
import { callProblems } from "../mcp/tools.ts";
import type { Trace } from "../mcp/trace.ts";
import { addressOf } from "../result/masking.ts";
import type { TargetInfo } from "../result/schema.ts";
import type { Plan } from "../scenario/plan.ts";

const MAX_PROBLEM_LENGTH = 600;

/** What is learnt once, before any load. Plain data. */
export interface Survey {
  protocol: Protocol;
  info: TargetInfo;
  /** The tools that the plan calls. */
  tools: Tool[];
  warnings: Finding[];
}

/** Detects the transport and checks the plan's calls against the server's tools. */
export async function survey(plan: Plan, signal?: AbortSignal, trace?: Trace): Promise<Survey> {
  const { timeoutMs, maxMessageBytes } = plan.load;
  const secrets = secretsOf(plan.target);
  const endpoint = await openEndpoint(plan.target, {
    timeoutMs,
    maxMessageBytes,
    secrets,
    trace,
    notify() {},
  });
  const detector = new Detector(endpoint);
  try {
    const found = await unlessAborted(signal, explore(plan, endpoint, detector));
    if (found === undefined) throw signal?.reason;
    return found;
  } finally {
    await detector.close();
  }
}

async function explore(plan: Plan, endpoint: Endpoint, detector: Detector): Promise<Survey> {
  const { target, secrets } = endpoint;
  const address = addressOf(target);
  const refusal = (what: string, failure: Failure) =>
    new StartError(
      `${what} ${address}: ${secrets.describe(failure)}\n${adviceFor(failure, target)}`,
    );

  const startMs = performance.now();
  const { value: contact, failure } = await detector.detect();
  if (failure !== undefined) throw refusal("Cannot reach", failure);
  const { protocol } = contact;
  const contactMs = performance.now() - startMs;

  const calls = plan.flows
    .flatMap((flow) => flow.steps)
    .filter((step) => step.method === "tools/call");
  const listed = calls.length === 0 ? { value: [] } : await listTools(contact.session);
  if (listed.failure !== undefined) throw refusal("Cannot list the tools of", listed.failure);
  const checked = calls.map(({ params }) =>
    callProblems(String(params.name), params.arguments, listed.value, protocol),
  );
  const quote = (text: string) => secrets.excerpt(text, MAX_PROBLEM_LENGTH);
  const problems = checked.flatMap((one) => one.problems).map(quote);
  if (problems.length > 0) throw new StartError(problems.join("\n"));

  const other =
    isModern(protocol) && target.protocol === undefined
      ? await detector.attempt(protocol.transport, HANDSHAKE_VERSIONS[0], 2000 + 2 * contactMs)
      : undefined;
  return {
    protocol,
    info: {
      address,
      transport: protocol.transport,
      protocolVersion: protocol.version,
      ...(other?.value && { otherProtocolVersion: other.value.version }),
      server: serverName(contact, secrets),
    },
    tools: checked.flatMap((one) => one.tool ?? []),
    warnings: checked
      .flatMap((one) => one.warnings)
      .map((text) => ({ id: "arguments", status: "warn", summary: quote(text), evidence: {} })),
  };
}
