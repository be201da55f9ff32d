import { existsSync, statSync } from "node:fs";
import { isIP } from "node:net";
import { z } from "zod";
import { HEADER_NAME } from "../http/headers.ts";
import type { Auth } from "../http/target.ts";
import { MODERN_VERSION, PROTOCOL_VERSIONS } from "../mcp/protocol.ts";
import type { Target } from "../mcp/target.ts";
import { HTTP_TRANSPORT_NAMES, HTTP_TRANSPORTS } from "../transport/all.ts";
import { boolean, jsonObject, keys, Mistake, oneOf, parsed } from "./values.ts";

// No message here quotes a URL or a header value, since either can hold a secret.

export const httpUrl = parsed(z.string("must be a URL"), (given) => {
  const text = given.trim();
  if (!/^https?:\/\//i.test(text)) return new Mistake("must start with http:// or https://");
  return URL.canParse(text) ? new URL(text).href : new Mistake("is not a valid URL");
});

const MANAGED_HEADER = /^(content-length|transfer-encoding|keep-alive|upgrade|expect)$/i;

function headerProblem(name: string, value: string): string | undefined {
  if (!HEADER_NAME.test(name)) return 'has a bad name; write it as "Name: value"';
  if (MANAGED_HEADER.test(name)) return `${name} cannot be set; leave it out`;
  if (/^[\t -~]*$/.test(value)) return undefined;
  return `the value of ${name} holds a line break or a character outside ASCII`;
}

const textsByName = z.record(
  z.string(),
  z.union([z.string(), z.number(), z.boolean()], "must be text").transform(String),
  "must map names to values",
);

export const headers = parsed(textsByName, (given) => {
  const entries = Object.entries(given).map(([name, value]) => [name, value.trim()] as const);
  const problems = entries.flatMap(([name, value]) => headerProblem(name, value) ?? []);
  if (new Set(entries.map(([name]) => name.toLowerCase())).size < entries.length)
    problems.push("names one header twice; join its values with a comma");
  return problems.length > 0 ? new Mistake(problems.join("; ")) : Object.fromEntries(entries);
});

const pinnedAddress = parsed(z.string(), (given) => {
  const [, host = "", port, address = ""] = /^([^:]+):(\d+):\[?([^\]]+)\]?$/.exec(given) ?? [];
  if (isIP(address)) return { host: host.toLowerCase(), port: Number(port), address };
  return new Mistake(`"${given}" must be HOST:PORT:ADDRESS, such as mcp.example.com:443:127.0.0.1`);
});

const TRANSPORT_NAMES = new Map([
  ...HTTP_TRANSPORT_NAMES.map((name) => [name, name] as const),
  ...HTTP_TRANSPORT_NAMES.map((name) => [HTTP_TRANSPORTS[name].alias, name] as const),
]);

const command = z
  .array(
    z.union([z.string(), z.number().transform(String)]),
    "must be a list, such as [node, server.js]",
  )
  .refine(([file]) => file, "must name a program")
  // Neither is quoted back, since both are common places for a secret.
  .refine(
    ([file = ""]) => !/^\w+=/.test(file),
    "starts with NAME=value; set the variable before mcp-soak, which passes it on",
  )
  .refine(
    ([file = ""]) => !/\s/.test(file) || ["", ".exe"].some((end) => existsSync(file + end)),
    "is one word with spaces in it; give the program and each argument separately",
  );

export const text = z.union(
  [z.string().trim().min(1, "is empty"), z.number().transform(String)],
  "must be text",
);

// Both are compared as text by whoever receives them, so they stay as they were written.
export const issuer = text.refine(
  (given) => /^https?:\/\/[^@?#]+$/i.test(given) && URL.canParse(given),
  "must be a URL with no login or query, such as https://login.example.com",
);
export const resource = text.refine(
  (given) => URL.canParse(given) && !given.includes("#"),
  "must be a URI with no fragment, such as https://mcp.example.com/mcp",
);

const authFields = keys({
  bearer: text.optional().describe("A fixed token"),
  command: command.optional().describe("Prints a token, and is run again before that expires"),
  clientId: text.optional().describe("For OAuth"),
  clientSecret: text.optional(),
  privateKey: text.optional().describe("A PEM file, to sign with in place of a secret"),
  refreshToken: text.optional().describe("Used in place of client credentials"),
  issuer: issuer.optional().describe("The authorization server that the credentials belong to"),
  tokenUrl: httpUrl.optional().describe("Found from the issuer's metadata unless given"),
  resource: resource.optional().describe("What tokens are for. Found from the server unless given"),
  scope: text.optional(),
  audience: text.optional(),
});

const auth = parsed(
  authFields,
  ({
    bearer,
    command,
    clientId,
    ...oauth
  }): Auth | { kind: "bearer"; bearer: string } | Mistake => {
    const isOAuth = clientId !== undefined || Object.keys(oauth).length > 0;
    if ([bearer, command, isOAuth].filter(Boolean).length !== 1)
      return new Mistake("needs just one of bearer, command, or clientId with its OAuth settings");
    if (command) return { kind: "command", command };
    if (bearer)
      return /^(Bearer )?[!-~]+$/i.test(bearer)
        ? { kind: "bearer", bearer: bearer.replace(/^Bearer /i, "") }
        : new Mistake("the bearer token must be one word of ASCII");
    const hasProof = oauth.clientSecret ?? oauth.privateKey ?? oauth.refreshToken;
    return clientId && hasProof
      ? { kind: "oauth", clientId, ...oauth }
      : new Mistake("OAuth needs a clientId, and a clientSecret, privateKey or refreshToken");
  },
);

const isFolder = (path: string): boolean => existsSync(path) && statSync(path).isDirectory();

const fields = keys({
  url: httpUrl.optional().describe("The server's MCP endpoint"),
  command: command.optional().describe("A stdio server and its arguments"),
  env: textsByName.optional().describe("More variables for the command"),
  cwd: z.string().refine(isFolder, "is not a folder").optional().describe("Where the command runs"),
  module: z.string().optional().describe("A transport of your own"),
  options: jsonObject.optional().describe("For that module"),
  protocol: oneOf(PROTOCOL_VERSIONS).optional().describe("Detected unless given"),
  transport: oneOf([...TRANSPORT_NAMES.keys()])
    .optional()
    .describe("Detected unless given"),
  headers: headers.optional(),
  auth: auth.optional(),
  http2: boolean.optional(),
  cookies: boolean.optional().describe("Gives each client a cookie jar"),
  cacert: z.string().optional().describe("A file of PEM certificates to trust"),
  cert: z.string().optional().describe("A client certificate's PEM file"),
  key: z.string().optional().describe("Its key, if that is in another file"),
  insecure: boolean.optional().describe("Skips the certificate check"),
  proxy: httpUrl.optional().describe("A forward proxy"),
  instanceHeader: z
    .string()
    .regex(HEADER_NAME, "must be the name of a header")
    .toLowerCase()
    .optional()
    .describe("A response header that names the backend"),
  resolve: z.array(pinnedAddress).optional().describe("HOST:PORT:ADDRESS entries that replace DNS"),
});

/** The target, unless keys were given that belong to another kind. */
function only(target: Target, kind: string, others: object): Target | Mistake {
  const misplaced = Object.entries(others).filter(([, value]) => value !== undefined);
  return misplaced.length === 0
    ? target
    : new Mistake(`${kind} takes no ${misplaced.map(([key]) => key).join(" or ")}`);
}

export const targetSchema = parsed(
  fields,
  ({ command, env, cwd, module, options, protocol, ...http }): Target | Mistake => {
    if (command !== undefined)
      return only(
        { kind: "stdio", command, env, ...(cwd && { cwd }), protocol },
        "a command is spoken to over stdio, so it",
        {
          ...http,
          module,
          options,
        },
      );
    if (module !== undefined)
      return only(
        { kind: "module", module, options: options ?? {}, protocol },
        "a module gets its settings as options, so it",
        { ...http, env, cwd },
      );
    const {
      url,
      headers = {},
      cookies = false,
      insecure = false,
      resolve = [],
      auth,
      ...rest
    } = http;
    if (url === undefined) return new Mistake("needs a URL or a command");
    const transport = rest.transport && TRANSPORT_NAMES.get(rest.transport);
    if (transport === "legacy-sse" && protocol === MODERN_VERSION) {
      return new Mistake(
        `legacy SSE cannot carry ${MODERN_VERSION}; leave out the transport or the protocol`,
      );
    }
    if (auth && Object.keys(headers).some((name) => name.toLowerCase() === "authorization")) {
      return new Mistake("has both an Authorization header and a way to get a token; keep one");
    }
    if (rest.key && !rest.cert) return new Mistake("has a key and no cert");
    const credentials =
      auth &&
      (auth.kind === "bearer"
        ? { headers: { ...headers, authorization: `Bearer ${auth.bearer}` } }
        : { auth });
    return only(
      {
        kind: "http",
        ...rest,
        url,
        protocol,
        transport,
        headers,
        cookies,
        insecure,
        resolve,
        ...credentials,
      },
      "a URL",
      { env, cwd, options },
    );
  },
);
