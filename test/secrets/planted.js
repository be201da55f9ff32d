// Made-up secrets, a server that repeats each one that it is sent, and the search for them.
import { unescape as percentDecode } from "node:querystring";

const MARK = "Zq9xK7w";

/** Its name comes first, so that a leak says where the secret was planted. */
export const secret = (name) => `${name}${MARK}4Tb+e/Y`;
/** For places that take no punctuation. */
export const word = (name) => `${name}${MARK}4TbeY`;
/** No secret. It shows that an echo reached the output that is being searched. */
export const PROOF = "Echoed";

const base64 = (text, alphabet = "base64") => Buffer.from(text).toString(alphabet);

export const SPELLINGS = [
  (text) => text,
  (text) => JSON.stringify(text).replaceAll("/", "\\/").replaceAll("+", "\\u002B"),
  (text) => encodeURIComponent(encodeURIComponent(text)),
  (text) => base64(`a:${text}`),
  (text) => text.replace("+", "&#x2B;"),
  (text) => base64(text, "base64url"),
  (text) => `${text.slice(0, -3)}…`.replace(/[^ -~]/, "..."),
];

/** The text, and all that its runs of base64 could mean. */
export const readings = (text) =>
  [text, ...(text.match(/[\w+/-]{12,}/g) ?? []).flatMap(decodings)].join("\n");
const decodings = (run) => [0, 1, 2, 3].map((start) => Buffer.from(run.slice(start), "base64"));

let echoes = 0;
/** The names of the secrets that this process has echoed. */
export const echoed = new Set();

/** The secrets in some text, spelt in another way each time. */
export function echoOf(text) {
  const found = percentDecode(readings(text)).match(new RegExp(`[a-z]+${MARK}4Tb(\\+e/Y|eY)`, "g"));
  for (const one of found ?? []) echoed.add(one.split(MARK)[0]);
  const spell = SPELLINGS[echoes++ % SPELLINGS.length];
  return [PROOF, ...[...new Set(found)].map((one) => spell(one))].join(" ");
}

export const leaksIn = (text) => [
  ...new Set(readings(text).match(new RegExp(`.{0,60}${MARK.slice(0, 4)}`, "gi"))),
];

/** What a server says to anything but a tool call. */
export function routine({ method }, echo) {
  const inputSchema = {
    type: "object",
    properties: { q: { type: "string", default: echo }, count: { type: "number" } },
  };
  const tools = ["work", echo].map((name) => ({ name, description: echo, inputSchema }));
  const capabilities = { tools: {}, prompts: {}, resources: {} };
  const serverInfo = { name: echo, version: echo };
  return {
    initialize: { protocolVersion: "2025-11-25", capabilities, serverInfo, instructions: echo },
    "tools/list": { tools },
    "prompts/list": { prompts: [{ name: echo, arguments: [{ name: echo, required: true }] }] },
    "resources/list": { resources: [{ name: echo, uri: `memo://${echo}` }] },
    ping: {},
  }[method];
}

/** The ways in which a message can fail a call. */
export const BAD_MESSAGES = [
  (id, echo) => ({ id, result: { isError: true, content: [{ type: "text", text: echo }] } }),
  (id, echo) => ({ id, error: { code: -32000, message: echo, data: echo } }),
  (id, echo) => ({ id, result: { unexpected: echo } }),
  // These put a secret on the edge of an excerpt, and of a line of the trace.
  (id, echo) => ({ id, error: { code: -32001, message: `${"x ".repeat(138)}${echo}` } }),
  (id, echo) => ({ id, error: { code: -32001, message: `${"x ".repeat(1955)}${echo}` } }),
];
