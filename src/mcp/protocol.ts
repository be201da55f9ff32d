import { VERSION } from "../core/version.ts";
import type { TransportName } from "../transport/all.ts";
import { abilitiesOf } from "../transport/all.ts";

export const MODERN_VERSION = "2026-07-28";
/** Revisions that open with `initialize`, newest first. */
export const HANDSHAKE_VERSIONS = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"] as const;
export const [NEWEST_HANDSHAKE] = HANDSHAKE_VERSIONS;
export const PROTOCOL_VERSIONS = [MODERN_VERSION, ...HANDSHAKE_VERSIONS] as const;

/** How to speak to a target. Plain data, found once and used by every client. */
export interface Protocol {
  transport: TransportName;
  version: string;
}

export const isModern = ({ version }: Protocol): boolean => version === MODERN_VERSION;

/** Parts of each request's body travel as `Mcp-*` headers too. */
export const mirrorsToHeaders = (protocol: Protocol): boolean =>
  isModern(protocol) && abilitiesOf(protocol).hasHeaders;

/** The JSON-RPC error for `Mcp-*` headers that do not match the body. */
export const HEADER_MISMATCH = -32020;

export const CLIENT_INFO = { name: "mcp-soak", version: VERSION };

/** Declared so that a tool which asks for input can run; `answers.ts` holds the replies. */
export const CAPABILITIES = { elicitation: {}, roots: {}, sampling: {} };

export const metaKey = (name: string): string => `io.modelcontextprotocol/${name}`;

export const MODERN_META = {
  [metaKey("protocolVersion")]: MODERN_VERSION,
  [metaKey("clientInfo")]: CLIENT_INFO,
  [metaKey("clientCapabilities")]: CAPABILITIES,
};

export const TASKS_EXTENSION = metaKey("tasks");

/** Added to a request that may be answered with a task. */
export const TASK_META = {
  [metaKey("clientCapabilities")]: { ...CAPABILITIES, extensions: { [TASKS_EXTENSION]: {} } },
};
