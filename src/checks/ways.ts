import type { Failure } from "../core/failure.ts";
import type { Contact } from "../mcp/detect.ts";
import { listTools, type Tool } from "../mcp/lists.ts";
import { isModern, NEWEST_HANDSHAKE } from "../mcp/protocol.ts";
import type { TransportName } from "../transport/all.ts";
import type { Lab, Probe } from "./lab.ts";

export const IDENTITY = { "accept-encoding": "identity" };
const PATIENCE_MS = 2000;
/** A Streamable HTTP server may answer a legacy GET with silence, so that wait is short. */
const LEGACY_PATIENCE_MS = 500;

/** One way in which the endpoint speaks. */
export interface Way extends Contact {
  label: string;
  probe: Probe;
  hasSession: boolean;
  tools: Tool[] | undefined;
  /** Why there are no `tools`. */
  listFailure: Failure | undefined;
}

/** What came of making contact. */
export interface Approach {
  /** The first attempt, made just as a client would, and its failure. */
  first: Probe;
  failure: Failure | undefined;
  ways: Way[];
  /** Ways that began to work and then failed. */
  broken: { probe: Probe; failure: Failure }[];
  /** Where compression alone stops contact, the other checks go on without it. */
  headers: Record<string, string>;
}

export async function approach(lab: Lab): Promise<Approach> {
  const { target, timeoutMs } = lab.plan;
  const first = await lab.probe();
  const startMs = performance.now();
  const { value: contact, failure } = await first.detector.detect();
  const contactMs = performance.now() - startMs;
  const found: Approach = { first, failure, ways: [], broken: [], headers: {} };

  const tryWay = async (transport: TransportName, patienceMs: number, headers = {}) => {
    const probe = await lab.probe({ headers });
    const version = target.protocol ?? NEWEST_HANDSHAKE;
    const tried = await probe.detector.attempt(transport, version, patienceMs, timeoutMs);
    if (tried.value) return wayOf(tried.value, probe);
    if (tried.isServed) found.broken.push({ probe, failure: tried.failure });
    return undefined;
  };
  if (failure?.code === "NO_ENDPOINT") {
    const way = await tryWay("legacy-sse", PATIENCE_MS, IDENTITY);
    return way ? { ...found, ways: [way], headers: IDENTITY } : found;
  }
  if (contact === undefined) return found;

  const way = await wayOf(contact, first);
  if (target.protocol !== undefined) return { ...found, ways: [way] };
  const { transport } = way.protocol;
  const others = await Promise.all([
    isModern(way.protocol) && tryWay(transport, PATIENCE_MS + 2 * contactMs),
    transport === "streamable-http" &&
      !target.transport &&
      tryWay("legacy-sse", LEGACY_PATIENCE_MS + 2 * contactMs),
  ]);
  return { ...found, ways: [way, ...others.flatMap((other) => other || [])] };
}

async function wayOf(contact: Contact, probe: Probe): Promise<Way> {
  const isLegacy = contact.protocol.transport === "legacy-sse";
  const first = await listTools(contact.session);
  const mayBeChance = first.failure?.kind === "stream-cut" || first.failure?.kind === "http";
  const listed = mayBeChance ? await listTools(contact.session) : first;
  return {
    ...contact,
    label: isLegacy ? "legacy SSE" : contact.version,
    probe,
    hasSession:
      isLegacy ||
      probe.recordings.some(({ request }) => request.headers.includes("mcp-session-id")),
    tools: listed.value,
    listFailure: listed.failure,
  };
}
