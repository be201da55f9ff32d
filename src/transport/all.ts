import { LegacySse } from "./legacy-sse.ts";
import { StreamableHttp } from "./streamable-http.ts";

/** The transports that a URL can speak, by the name that `--transport` and a result give each. */
export const HTTP_TRANSPORTS = {
  "streamable-http": { title: "Streamable HTTP", alias: "http", Transport: StreamableHttp },
  "legacy-sse": { title: "legacy SSE", alias: "sse", Transport: LegacySse },
} as const;

export const TRANSPORTS = {
  ...HTTP_TRANSPORTS,
  stdio: { title: "stdio" },
  custom: { title: "a custom transport" },
};

export type HttpTransportName = keyof typeof HTTP_TRANSPORTS;
export type TransportName = HttpTransportName | "stdio";

/** What a transport can do. Code asks this, and not for a name. */
export interface Abilities {
  /** Its messages travel with HTTP headers. */
  hasHeaders: boolean;
  /** Each request gets a response of its own, which carries its events and can be closed alone. */
  hasReplyStreams: boolean;
  /** One GET opens the session, names the URL to post to and carries every reply. Both end together. */
  livesOnOneStream: boolean;
}

const ABILITIES: Record<TransportName, Abilities> = {
  "streamable-http": { hasHeaders: true, hasReplyStreams: true, livesOnOneStream: false },
  "legacy-sse": { hasHeaders: true, hasReplyStreams: false, livesOnOneStream: true },
  stdio: { hasHeaders: false, hasReplyStreams: false, livesOnOneStream: false },
};

export const abilitiesOf = ({ transport }: { transport: TransportName }): Abilities =>
  ABILITIES[transport];

export const HTTP_TRANSPORT_NAMES = Object.keys(HTTP_TRANSPORTS) as HttpTransportName[];
