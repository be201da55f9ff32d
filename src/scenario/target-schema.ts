import { existsSync } from "node:fs";
import { isIP } from "node:net";
import { z } from "zod";
import { HEADER_NAME } from "../http/headers.ts";
import { MODERN_VERSION, PROTOCOL_VERSIONS } from "../mcp/protocol.ts";
import type { Target } from "../mcp/target.ts";
import { keys, Mistake, oneOf, parsed } from "./values.ts";

// No message here quotes a URL or a header value, since either can hold a secret.

export const httpUrl = parsed(z.string("must be a URL"), (given) => {
  const text = given.trim();
  if (!/^https?:\/\//i.test(text)) return new Mistake("must start with http:// or https://");
  return URL.canParse(text) ? new URL(text).href : new Mistake("is not a valid URL");
});

const MANAGED_HEADER = /^(content-length|transfer-encoding|keep-alive|upgrade|expect)$/i;

export function headerProblem(name: string, value: string): string | undefined {
  if (!HEADER_NAME.test(name)) return 'has a bad name; write it as "Name: value"';
  if (MANAGED_HEADER.test(name)) return `${name} cannot be set; leave it out`;
  if (/^[\t -~]*$/.test(value)) return undefined;
  return `the value of ${name} holds a line break or a character outside ASCII`;
}

const headers = parsed(
  z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])),
  (given) => {
    const entries = Object.entries(given).map(
      ([name, value]) => [name, String(value).trim()] as const,
    );
    const problems = entries.flatMap(([name, value]) => headerProblem(name, value) ?? []);
    return problems.length > 0 ? new Mistake(problems.join("; ")) : Object.fromEntries(entries);
  },
);

const pinnedAddress = parsed(z.string(), (given) => {
  const [, host = "", port, address = ""] = /^([^:]+):(\d+):\[?([^\]]+)\]?$/.exec(given) ?? [];
  if (isIP(address)) return { host: host.toLowerCase(), port: Number(port), address };
  return new Mistake(`"${given}" must be HOST:PORT:ADDRESS, such as mcp.example.com:443:127.0.0.1`);
});

const TRANSPORT_NAMES = {
  "streamable-http": "streamable-http",
  http: "streamable-http",
  "legacy-sse": "legacy-sse",
  sse: "legacy-sse",
} as const;

const fields = keys({
  url: httpUrl.optional().describe("The server's MCP endpoint"),
  command: z
    .array(z.coerce.string(), "must be a list, such as [node, server.js]")
    .refine(([file]) => file, "must name a program")
    // Neither is quoted back, since both are common places for a secret.
    .refine(
      ([file = ""]) => !/^\w+=/.test(file),
      "starts with NAME=value; set the variable before mcp-soak, which passes it on",
    )
    .refine(
      ([file = ""]) => !/\s/.test(file) || ["", ".exe"].some((end) => existsSync(file + end)),
      "is one word with spaces in it; give the program and each argument separately",
    )
    .optional()
    .describe("A stdio server and its arguments"),
  protocol: oneOf(PROTOCOL_VERSIONS).optional().describe("Detected unless given"),
  transport: oneOf(["streamable-http", "legacy-sse", "http", "sse"])
    .optional()
    .describe("Detected unless given"),
  headers: headers.optional(),
  cookies: z.boolean().optional().describe("Gives each client a cookie jar"),
  cacert: z.string().optional().describe("A file of PEM certificates to trust"),
  insecure: z.boolean().optional().describe("Skips the certificate check"),
  proxy: httpUrl.optional().describe("A forward proxy"),
  instanceHeader: z
    .string()
    .regex(HEADER_NAME, "must be the name of a header")
    .toLowerCase()
    .optional()
    .describe("A response header that names the backend"),
  resolve: z.array(pinnedAddress).optional().describe("HOST:PORT:ADDRESS entries that replace DNS"),
});

export const targetSchema = parsed(
  fields,
  ({ url, command, protocol, ...http }): Target | Mistake => {
    if (command !== undefined) {
      const misplaced = Object.entries({ url, ...http }).filter(([, value]) => value !== undefined);
      if (misplaced.length === 0) return { command, protocol };
      return new Mistake(
        `a command is spoken to over stdio, so it takes no ${misplaced.map(([key]) => key).join(" or ")}`,
      );
    }
    if (url === undefined) return new Mistake("needs a URL or a command");
    const { headers = {}, cookies = false, insecure = false, resolve = [], ...rest } = http;
    const transport = rest.transport && TRANSPORT_NAMES[rest.transport];
    if (transport === "legacy-sse" && protocol === MODERN_VERSION) {
      return new Mistake(
        `legacy SSE cannot carry ${MODERN_VERSION}; leave out the transport or the protocol`,
      );
    }
    return { ...rest, url, protocol, transport, headers, cookies, insecure, resolve };
  },
);
