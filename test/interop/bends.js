// The ways in which the oracle bends a healthy server, one at a time.
import { gzipSync } from "node:zlib";
import { events, HANDSHAKE, MODERN, RESULTS } from "./bendable-server.js";

const REPLACEMENTS = [undefined, null, 7, -1.5, "odd", "", true, [], {}];

/** The path of a value, and of every value inside it. */
function* pathsIn(value, path) {
  yield path;
  if (typeof value !== "object") return;
  for (const [key, inner] of Object.entries(value)) yield* pathsIn(inner, [...path, key]);
}

/** Puts a value at a path in each response to a method. `undefined` takes it out. */
export const setting = (method, path, value) => ({
  name: `${method}: ${path} = ${JSON.stringify(value)}`,
  method,
  change({ message }) {
    const keys = path.split(" ");
    const parent = keys.slice(0, -1).reduce((inner, key) => inner[key], message);
    if (value === undefined && Array.isArray(parent)) parent.splice(keys.at(-1), 1);
    else parent[keys.at(-1)] = value;
  },
});

/** Taking away the tool that `check` was told to call is the user's mistake, and stops it. */
const UNSEATS_WORK = /^result tools( 0( name| inputSchema.*)?)?$/;

/** Every field of every reply, replaced in each way. */
export const fieldBends = (era) =>
  Object.entries(RESULTS[era])
    .filter(([method]) => method !== "ping")
    .flatMap(([method, result]) =>
      [["jsonrpc"], ["error"], ["extra"], ["result", "extra"], ["result", "nextCursor"]]
        .concat([...pathsIn(result, ["result"])])
        .map((path) => path.join(" "))
        .filter((path) => !UNSEATS_WORK.test(path))
        .flatMap((path) => REPLACEMENTS.map((value) => setting(method, path, value))),
    );

const bend = (method, name, change) => ({ name: `${method ?? "all"}: ${name}`, method, change });
const status = (method, code, more) =>
  bend(method, `status ${code} ${JSON.stringify(more) ?? ""}`.trim(), (reply) =>
    Object.assign(reply, { status: code }, more),
  );
const header = (method, name, value) =>
  bend(method, `${name}: ${value}`, ({ headers }) => {
    if (value === undefined) delete headers[name];
    else headers[name] = value;
  });
const body = (method, name, write) =>
  bend(method, name, (reply) => {
    reply.body = write(JSON.stringify(reply.message), reply);
  });
const redirect = (code) =>
  bend(undefined, `redirect ${code}`, (reply, { url }) => {
    if (!url.endsWith("/"))
      Object.assign(reply, { status: code, headers: { location: `${url}/` } });
  });
const notice = (method, params) => JSON.stringify({ jsonrpc: "2.0", method, params });
const JSON_TYPE = { "content-type": "application/json" };
const OUTPUT = "result tools 0 outputSchema";
const REGION = "result tools 1 inputSchema properties region";

// biome-ignore format: a table
const inBothEras = (opening) => [
  ...[201, 202, 204, 400, 404, 500].flatMap((code) => [opening, "tools/list", "tools/call"].map((method) => status(method, code))),
  ...[301, 302, 303, 307, 308].map(redirect),
  ...[undefined, "text/plain", "text/event-stream", "Application/JSON; charset=utf-8", ["application/json", "application/json"]]
    .map((type) => header("tools/list", "content-type", type)),
  ...["application/json", "text/event-stream;charset=UTF-8"].map((type) => header("tools/call", "content-type", type)),
  header("tools/list", "content-encoding", "gzip"),
  body("tools/list", "gzip", (json, { headers }) => Object.assign(headers, { "content-encoding": "gzip" }) && gzipSync(json)),
  body("tools/list", "a batch", (json) => `[${json}]`),
  body("tools/list", "a byte order mark", (json) => `\ufeff${json}`),
  body("tools/list", "cut short", (json) => json.slice(0, -1)),
  body("tools/list", "indented", (json) => JSON.stringify(JSON.parse(json), null, 2)),
  body("tools/list", "empty", () => ""),
  body("tools/call", "a batch", (json) => events(`[${json}]`)),
  body("tools/call", "no blank line", (json) => events(json).slice(0, -1)),
  body("tools/call", "no event name", (json) => `data:${json}\n\n`),
  body("tools/call", "another event name", (json) => `event: result\ndata: ${json}\n\n`),
  body("tools/call", "CRLF", (json) => events(json).replaceAll("\n", "\r\n")),
  body("tools/call", "several data lines", (json) => events(json.replace(",", ",\ndata: "))),
  body("tools/call", "a comment first", (json) => `: hello\n\n${events(json)}`),
  body("tools/call", "an event that is not JSON", (json) => events("ping", json)),
  body("tools/call", "a malformed notification", (json) => events(notice("notifications/message", { level: "loud" }), json)),
  body("tools/call", "an unknown notification", (json) => events(notice("notifications/weather", {}), json)),
  bend("tools/call", "an id that is text", ({ message }) => { message.id = `${message.id}`; }),
  ...[undefined, null, 123456789].map((id) => setting("tools/call", "id", id)),
  setting("tools/call", "result structuredContent", undefined),
  setting("tools/call", "result structuredContent at", "2027-01-02 03:04"),
  setting("tools/call", "result content", undefined),
  setting("tools/call", "result content 0 text", { an: "object" }),
  setting("tools/call", "result content 1 data", "data:image/png;base64,AAAA"),
  setting("tools/call", "result content 2 uri", "notes/today"),
  setting("tools/call", "error", null),
  setting("tools/list", "result nextCursor", null),
  setting("tools/list", "result nextCursor", ""),
  setting("tools/list", OUTPUT, { type: "array" }),
  setting("tools/list", `${OUTPUT} properties count`, { $ref: "#/$defs/gone" }),
  setting("tools/list", `${OUTPUT} properties at pattern`, "(?i)z"),
  setting("tools/list", `${OUTPUT} properties at format`, "uint32"),
  setting("tools/list", `${OUTPUT} $schema`, "http://json-schema.org/draft-04/schema#"),
  setting("tools/list", `${OUTPUT} $schema`, "http://json-schema.org/draft-07/schema#"),
  setting("tools/list", `${REGION} type`, ["string", "null"]),
  setting(opening, "result capabilities tools", undefined),
];

// biome-ignore format: a table
const BY_ERA = {
  [MODERN]: [
    ...inBothEras("server/discover"),
    ...["server/discover", "tools/list", "tools/call"].map((method) => setting(method, "result resultType", undefined)),
    setting("tools/list", "result ttlMs", undefined),
    setting("tools/list", "result cacheScope", undefined),
  ],
  [HANDSHAKE]: [
    ...inBothEras("initialize"),
    ...[200, 204, 400, 500].map((code) => status("notifications/initialized", code)),
    status("notifications/initialized", 200, { headers: JSON_TYPE, body: "null" }),
    status("notifications/initialized", 202, { body: "Accepted" }),
    ...[400, 404, 500].map((code) => status("GET", code)),
    status("GET", 200, { body: "Send POST requests here." }),
    ...[undefined, "", "two words", "café"].map((id) => header("initialize", "mcp-session-id", id)),
    ...["2025-06-18", "2024-11-05", "2099-01-01"].map((one) => setting("initialize", "result protocolVersion", one)),
    setting("ping", "result status", "ok"),
  ],
};

/** Bends of statuses, headers and framing, and of fields in ways that people have reported. */
export const chosenBends = (era) => BY_ERA[era];
