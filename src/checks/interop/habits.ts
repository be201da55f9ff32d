// How real clients lawfully differ from ours, as their sources had it in August 2026.
import type { ClientName } from "../../clients/known.ts";
import { isObject, type JsonObject } from "../../core/json.ts";
import { isModern, metaKey, type Protocol } from "../../mcp/protocol.ts";
import { abilitiesOf } from "../../transport/all.ts";

export interface Habit {
  fault: string;
  /** Completes "a client that…". */
  words: string;
  /** Those known to have it. */
  clients: ClientName[];
  fix: string;
  appliesTo?(protocol: Protocol): boolean;
  /** An empty value leaves the header out. */
  headers?: Record<string, string>;
  /** What `initialize` asks for. */
  version?: string;
  /** What it gives the echo tool. */
  says?: string;
  rewrite?(message: JsonObject): JsonObject;
  /** The id that it gives to request number `id`. */
  spellId?(id: number): string;
}

/** Characters of two, three and four bytes. */
const FOREIGN_TEXT = "mcp-soak é漢😀";
/** That text after a wrong decoding. A tool may well escape it, or change its case. */
export const GARBLED = /mcp-soak .{0,2}[?Ã\ufffd]/u;

const overHttp = (protocol: Protocol) => abilitiesOf(protocol).hasHeaders;
const overStreamableHttp = (protocol: Protocol) => abilitiesOf(protocol).hasReplyStreams;
const withHandshake = (protocol: Protocol) => !isModern(protocol);

const paramsOf = ({ params }: JsonObject) => (isObject(params) ? params : {});
const metaOf = (message: JsonObject) => {
  const { _meta } = paramsOf(message);
  return isObject(_meta) ? _meta : {};
};
const withParams = (message: JsonObject, more: JsonObject) => ({
  ...message,
  params: { ...paramsOf(message), ...more },
});
const withMeta = (message: JsonObject, more: JsonObject) =>
  withParams(message, { _meta: { ...metaOf(message), ...more } });
const unlessEmpty = (value: JsonObject) => (JSON.stringify(value) === "{}" ? undefined : value);

/** Capabilities go in `initialize` or, on 2026-07-28, in every request. */
const declaring = (capabilities: JsonObject) => (message: JsonObject) => {
  if (message.method === "initialize") return withParams(message, { capabilities });
  const key = metaKey("clientCapabilities");
  return key in metaOf(message) ? withMeta(message, { [key]: capabilities }) : message;
};

const userAgent = (value: string, clients: ClientName[]): Habit => ({
  fault: "user-agent",
  words: value === "" ? "sends no User-Agent" : `sends \`User-Agent: ${value}\``,
  clients,
  fix: "Exempt the MCP path from the rules that block bots by their User-Agent.",
  appliesTo: overHttp,
  headers: { "user-agent": value },
});

/** Habits in one group can go together, so a server that takes them all gets one visit for the group. */
export const HABIT_GROUPS: Habit[][] = [
  [
    userAgent("node", ["typescript-sdk"]),
    {
      fault: "key-order",
      words: "puts `id` and `jsonrpc` after `params`",
      clients: ["typescript-sdk"],
      fix: "Parse each message as JSON, in which keys have no order.",
      rewrite: ({ jsonrpc, id, ...rest }) => ({ ...rest, jsonrpc, id }),
    },
    {
      fault: "no-capabilities",
      words: "declares no capabilities",
      clients: ["typescript-sdk", "python-sdk"],
      fix: "Treat each capability of a client as optional.",
      rewrite: declaring({}),
    },
    {
      fault: "no-params",
      words: "leaves out `params` and `_meta` when it has nothing to put in them",
      clients: ["typescript-sdk", "python-sdk"],
      fix: "Treat `params`, `_meta` and `progressToken` as optional.",
      rewrite(message) {
        const _meta = unlessEmpty({ ...metaOf(message), progressToken: undefined });
        return { ...message, params: unlessEmpty({ ...paramsOf(message), _meta }) };
      },
    },
  ],
  [
    userAgent("python-httpx/0.28.1", ["python-sdk"]),
    {
      fault: "accept-order",
      words: "sends `Accept: text/event-stream, application/json`, in that order",
      clients: ["vscode", "codex"],
      fix: "Parse Accept as a list. Do not compare it as text.",
      appliesTo: overStreamableHttp,
      headers: { accept: "text/event-stream, application/json" },
    },
    {
      fault: "more-capabilities",
      words: "declares more capabilities: kinds of elicitation, tasks and extensions",
      clients: ["vscode"],
      fix: "Ignore the capabilities that you do not know, and their fields.",
      rewrite: declaring({
        roots: { listChanged: true },
        sampling: {},
        elicitation: { form: {}, url: {} },
        tasks: { list: {}, cancel: {}, requests: { elicitation: { create: {} } } },
        extensions: { [metaKey("ui")]: { mimeTypes: ["text/html;profile=mcp-app"] } },
      }),
    },
    {
      fault: "string-token",
      words: "gives a progress token that is a string",
      clients: ["gemini-cli"],
      fix: "Accept a string or an integer as `progressToken`, and return it unchanged.",
      rewrite: (message) =>
        "progressToken" in metaOf(message)
          ? withMeta(message, { progressToken: `token-${metaOf(message).progressToken}` })
          : message,
    },
  ],
  [
    userAgent("", ["codex"]),
    {
      fault: "string-id",
      words: "uses string ids for its requests",
      // The 2.x client does so for `server/discover`.
      clients: ["java-sdk", "typescript-sdk"],
      fix: "Accept a string or an integer as `id`, and return it unchanged.",
      spellId: (id) => `request-${id}`,
    },
    {
      fault: "older-revision",
      words: "asks for revision 2025-06-18",
      clients: ["codex"],
      fix: "Answer `initialize` with the revision asked for or, failing that, with one that you speak.",
      appliesTo: withHandshake,
      version: "2025-06-18",
    },
    {
      fault: "client-title",
      words: "gives a `title` in `clientInfo`",
      clients: ["codex"],
      fix: "Ignore the fields that you do not know.",
      appliesTo: withHandshake,
      rewrite: (message) =>
        message.method === "initialize"
          ? withParams(message, {
              clientInfo: { ...(paramsOf(message).clientInfo as JsonObject), title: "mcp-soak" },
            })
          : message,
    },
    {
      fault: "token-on-lists",
      words: "puts a progress token in `_meta` when it lists",
      clients: ["codex"],
      fix: "Accept `_meta` in the params of every request.",
      rewrite: (message) =>
        message.method === "tools/list" ? withMeta(message, { progressToken: 0 }) : message,
    },
  ],
  [
    {
      fault: "non-ascii",
      words: "sends text that is not ASCII",
      clients: ["typescript-sdk", "python-sdk"],
      fix: "Read and write every message as UTF-8, and count Content-Length in bytes. Java servlets default to ISO-8859-1.",
      says: FOREIGN_TEXT,
    },
    {
      fault: "charset",
      words: "sends `Content-Type: application/json; charset=utf-8`",
      clients: [],
      fix: "Compare only the media type. Many HTTP libraries add the charset by themselves.",
      appliesTo: overHttp,
      headers: { "content-type": "application/json; charset=utf-8" },
    },
    {
      fault: "newer-revision",
      words: "asks for a revision that it does not know",
      clients: [],
      fix: "Answer `initialize` with a revision that you speak, and let the client decide.",
      appliesTo: withHandshake,
      version: "2025-12-31",
    },
  ],
];
