// What a server can do wrong in well-formed JSON-RPC. Each fault replaces the answers to some methods.
const many = (length, make) => Array.from({ length }, (_, index) => make(index));
const notification = (method, params) => ({ method: `notifications/${method}`, params });
const progress = ({ params }, index, message) =>
  notification("progress", {
    progressToken: params?._meta?.progressToken,
    progress: index,
    message,
  });

export const work = (inputSchema, more) => ({ name: "work", inputSchema, ...more });
export const TEXT = { type: "object", properties: { text: { type: "string" } } };
export const DEEP = "<9,990 levels>";
const MEGABYTE = "x".repeat(2 ** 20);

const listing = (...tools) => ({ "tools/list": (_, peer) => peer.reply({ tools }) });
const greeting = (change) => {
  const answer = (message, peer) => peer.reply({ ...peer.usual(message), ...change });
  return { initialize: answer, "server/discover": answer };
};
const calling = (answer) => ({ "tools/call": answer });
const paging = (tools, cursorAfter, waitMs = 0) => ({
  "tools/list": ({ params }, peer) => {
    const reply = () => peer.reply({ tools, nextCursor: cursorAfter(params?.cursor) });
    waitMs ? setTimeout(reply, waitMs) : reply();
  },
});
const next = (cursor) => `${Number(cursor ?? 0) + 1}`;
const asking = (more) =>
  calling((_, peer) => peer.reply({ resultType: "input_required", ...more }));
/** After the handshake and the list of tools, so that every probe meets it. */
const always = (answer) => ({
  "tools/call": answer,
  ping: answer,
  "prompts/get": answer,
  "subscriptions/listen": answer,
  GET: answer,
});

// biome-ignore format: a table
export const FAULTS = {
  none: {},
  "progress flood": always((message, peer) => peer.flood((index) => progress(message, index))),
  "large progress": always((message, peer) => peer.flood((index) => progress(message, index, MEGABYTE), { burst: 1 })),
  "log flood": { GET: (_, peer) => peer.flood(() => notification("message", { level: "info", data: "busy" })) },
  "request flood": always((_, peer) => peer.flood((id) => ({ id, method: "roots/list" }))),
  "deaf request flood": always((_, peer) => peer.flood((id) => ({ id, method: "ping" }), { isDeaf: true })),
  "large request ids": always((_, peer) => peer.flood((id) => ({ id: MEGABYTE + id, method: "ping" }), { isDeaf: true, burst: 1 })),
  drip: always((_, peer) => peer.drip()),
  reset: always((_, peer) => peer.reset()),

  "endless pages": paging([work(TEXT)], next),
  "large pages": paging([work(TEXT, { description: MEGABYTE })], next),
  "crowded pages": paging(many(20_000, (index) => ({ name: `${index}` })), next),
  "slow pages": paging([], next, 100),
  "numeric cursor": paging([work(TEXT)], () => 1),

  "endless input": asking({ inputRequests: { a: { method: "roots/list" } } }),
  "many inputs": asking({ inputRequests: { ...many(5000, () => ({ method: "roots/list" })) } }),
  "input for a list": { "tools/list": (_, peer) => peer.reply({ resultType: "input_required", requestState: "s" }) },
  "numeric content": calling((_, peer) => peer.reply({ content: [1] })),
  "deep result": calling((_, peer) => peer.reply({ content: [], structuredContent: DEEP })),

  "textual capabilities": greeting({ capabilities: "all" }),
  "no capabilities": greeting({ capabilities: undefined }),
  "deep capabilities": greeting({ capabilities: { tools: DEEP }, serverInfo: { name: DEEP } }),
  "numeric revision": greeting({ protocolVersion: 5, supportedVersions: "2026-07-28" }),
  "future revision": greeting({ protocolVersion: "2099-01-01", supportedVersions: ["2099-01-01"] }),

  "tools in a map": { "tools/list": (_, peer) => peer.reply({ tools: { work: TEXT } }) },
  "null tool": listing(null, work(TEXT)),
  "nameless tool": listing({ name: { toString: 1 } }, work(TEXT)),
  "no schema": listing(work()),
  "odd schema": listing(work({ type: "object", $schema: { toString: 1 }, required: [{ toString: 1 }], properties: { text: { type: "string", pattern: "(" }, other: null } })),
  "cyclic schema": listing(work({ ...TEXT, $ref: "#" })),
  "deep schema": listing(work({ ...TEXT, not: DEEP })),
  "huge schema": listing(work({ type: "object", properties: { ...TEXT.properties, ...many(10_000, (index) => ({ type: "string", "x-mcp-header": `h${index}` })) } })),
};
