import type { Failure } from "../../core/failure.ts";
import type { OpenSession } from "../../mcp/detect.ts";
import { listTools, type Tool } from "../../mcp/lists.ts";
import { isModern, NEWEST_HANDSHAKE } from "../../mcp/protocol.ts";
import type { TransportName } from "../../transport/all.ts";
import { abilitiesOf } from "../../transport/all.ts";
import type { Harness, Probe } from "./harness.ts";

export const IDENTITY = { "accept-encoding": "identity" };
/** For a handshake in another era, on top of twice the time that the first took. */
const PATIENCE_MS = 2000;
/** A Streamable HTTP server may answer a legacy GET with silence, so that wait is short. */
const LEGACY_PATIENCE_MS = 500;

/** A transport and a revision that the endpoint serves. */
export interface ProtocolVariant extends OpenSession {
  label: string;
  probe: Probe;
  hasSession: boolean;
  tools: Tool[] | undefined;
  /** Why there are no `tools`. */
  listFailure: Failure | undefined;
}

/** What came of making contact. */
export interface Detection {
  /** The first attempt, made just as a client would, and its failure. */
  first: Probe;
  failure: Failure | undefined;
  tookMs: number;
  /** The part of that which a client would spend on its one handshake. */
  startMs: number;
  variants: ProtocolVariant[];
  /** Variants that began to work and then failed. */
  broken: { probe: Probe; failure: Failure }[];
  /** Where compression alone stops contact, the other checks go on without it. */
  headers: Record<string, string>;
}

export async function detectVariants(harness: Harness): Promise<Detection> {
  const { target, timeoutMs } = harness.plan;
  const first = await harness.probe();
  const startMs = performance.now();
  const { value: opened, failure } = await first.detector.detect();
  const detectionMs = performance.now() - startMs;
  const found: Detection = {
    first,
    failure,
    tookMs: detectionMs,
    startMs: first.detector.longestHandshakeMs,
    variants: [],
    broken: [],
    headers: {},
  };

  const tryVariant = async (transport: TransportName, patienceMs: number, headers = {}) => {
    const probe = await harness.probe({ headers });
    const version = target.protocol ?? NEWEST_HANDSHAKE;
    const tried = await probe.detector.open(transport, version, patienceMs, timeoutMs);
    if (tried.value) return variantOf(tried.value, probe);
    if (tried.isServed) found.broken.push({ probe, failure: tried.failure });
    return undefined;
  };
  if (failure?.code === "NO_ENDPOINT") {
    const variant = await tryVariant("legacy-sse", PATIENCE_MS, IDENTITY);
    return variant ? { ...found, variants: [variant], headers: IDENTITY } : found;
  }
  if (opened === undefined) return found;

  const variant = await variantOf(opened, first);
  if (target.protocol !== undefined) return { ...found, variants: [variant] };
  const { transport } = variant.protocol;
  const others = await Promise.all([
    isModern(variant.protocol) && tryVariant(transport, PATIENCE_MS + 2 * detectionMs),
    transport === "streamable-http" &&
      !target.transport &&
      tryVariant("legacy-sse", LEGACY_PATIENCE_MS + 2 * detectionMs),
  ]);
  return { ...found, variants: [variant, ...others.flatMap((other) => other || [])] };
}

async function variantOf(opened: OpenSession, probe: Probe): Promise<ProtocolVariant> {
  const isLegacy = abilitiesOf(opened.protocol).livesOnOneStream;
  const first = await listTools(opened.session);
  const mayBeChance = first.failure?.kind === "stream-cut" || first.failure?.kind === "http";
  const listed = mayBeChance ? await listTools(opened.session) : first;
  return {
    ...opened,
    label: isLegacy ? "legacy SSE" : opened.version,
    probe,
    hasSession:
      isLegacy ||
      probe.recordings.some(({ request }) => request.headers.includes("mcp-session-id")),
    tools: listed.value,
    listFailure: listed.failure,
  };
}
