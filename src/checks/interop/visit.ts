import type { Failure } from "../../core/failure.ts";
import type { Call } from "../../mcp/call.ts";
import { listAll, PageTrail } from "../../mcp/lists.ts";
import type { CheckContext, ProbeClient } from "../harness/context.ts";
import type { Probe, ProbeOptions } from "../harness/harness.ts";
import type { ToolUse } from "../harness/plan.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import { callTool } from "../probes/tool-call.ts";

/** What every client does: connect, list and call. */
export interface Errand extends ProbeOptions {
  version?: string | undefined;
  lists: string[];
  uses: ToolUse[];
  /** For each step. */
  limitMs: number;
  /** May find fault with a call that succeeded. */
  review?(call: Call): Failure | undefined;
  /** Runs once the handshake is over. */
  onOpen?(client: ProbeClient): Promise<void>;
}

export const HANDSHAKE = "the handshake";

export interface Stop {
  step: string;
  failure: Failure;
}

export interface VisitReport {
  probe: Probe;
  /** The first step that failed. A tool that reports an error has been called, so that is none. */
  stop?: Stop;
  /** Lists that came round to a page again. */
  circular: string[];
  /** Tools that answered without asking the client for anything. */
  unaided: ToolUse[];
}

/** One short session, which is closed afterwards. */
export async function visit(
  context: CheckContext,
  { protocol }: ProtocolVariant,
  errand: Errand,
): Promise<VisitReport> {
  const probe = await context.probe(errand);
  const seen: VisitReport = { probe, circular: [], unaided: [] };
  const { version = protocol.version, limitMs } = errand;
  const { value, failure } = await probe.detector.open(protocol.transport, version, limitMs);
  const stop = failure
    ? { step: HANDSHAKE, failure }
    : await runErrand(context, { ...value, ...probe }, errand, seen);
  await probe.detector.close();
  return stop ? { ...seen, stop } : seen;
}

async function runErrand(
  context: CheckContext,
  client: ProbeClient,
  errand: Errand,
  seen: VisitReport,
): Promise<Stop | undefined> {
  const { lists, uses, onOpen } = errand;
  await onOpen?.(client);
  for (const method of lists) {
    const trail = new PageTrail(method);
    const { failure } = await listAll(client.session, method, trail);
    if (failure) return { step: method, failure };
    if (trail.hasRepeated) seen.circular.push(method);
  }
  const answers = () => client.notices["canned-answer"]?.count;
  for (const use of uses) {
    const answersBefore = answers();
    const { call } = await callTool(context, client, use);
    const { rounds, failure = errand.review?.(call) } = call;
    if (failure && failure.kind !== "tool-error")
      return { step: `the call to ${use.name}`, failure };
    if (rounds === 0 && answers() === answersBefore) seen.unaided.push(use);
  }
  return undefined;
}

/** The server is turning clients away or losing them, whoever they are. */
export const isIndiscriminate = ({ kind }: Failure): boolean =>
  kind === "rate-limited" || kind === "session-lost" || kind === "not-sent" || kind === "connect";
