// What the canned targets answer. They look at a request only as far as they must.

const TOOLS = JSON.stringify([{ name: "echo", inputSchema: { type: "object" } }]);
const FIXED = {
  "server/discover": `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`,
  initialize: `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"canned","version":"1"}}`,
  "tools/list": `{"tools":${TOOLS},"resultType":"complete","ttlMs":0,"cacheScope":"private"}`,
};
const CALLED = `{"content":[{"type":"text","text":"hello"}],"structuredContent":{"id":"a1"},"resultType":"complete"}`;

function after(text, key, endChars) {
  const start = text.indexOf(key);
  if (start < 0) return undefined;
  let end = start + key.length;
  while (!endChars.includes(text[end])) end++;
  return text.slice(start + key.length, end);
}

/** The JSON-RPC messages that answer a request: some progress, then the response. */
export function answer(request, progressEvents = 0) {
  const id = after(request, '"id":', ",}");
  if (id === undefined) return [];
  const fixed = FIXED[after(request, '"method":"', '"')];
  const messages = [];
  const token = !fixed && progressEvents > 0 && after(request, '"progressToken":', ",}");
  for (let step = 1; token && step <= progressEvents; step++) {
    messages.push(
      `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":${token},"progress":${step},"total":${progressEvents}}}`,
    );
  }
  messages.push(`{"jsonrpc":"2.0","id":${id},"result":${fixed ?? CALLED}}`);
  return messages;
}
