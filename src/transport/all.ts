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

export const HTTP_TRANSPORT_NAMES = Object.keys(HTTP_TRANSPORTS) as HttpTransportName[];
