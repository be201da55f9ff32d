// The request that mcp-soak sends, for the peers to send as well.

export const HEADERS = {
  "content-type": "application/json",
  accept: "application/json, text/event-stream",
  "mcp-protocol-version": "2026-07-28",
  "mcp-method": "tools/call",
  "mcp-name": "echo",
  "user-agent": "bench",
  "accept-encoding": "gzip, deflate",
};

const META = JSON.stringify({
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientInfo": { name: "mcp-soak", version: "0.1.0" },
  "io.modelcontextprotocol/clientCapabilities": { elicitation: {}, roots: {}, sampling: {} },
}).slice(1, -1);

export const body = (id, message = "hello") =>
  `{"jsonrpc":"2.0","id":${id},"method":"tools/call","params":{"name":"echo","arguments":{"message":"${message}"},"_meta":{${META},"progressToken":${id}}}}`;

/** The whole request, for a bare socket. */
export function onTheWire(url, id) {
  const { host, pathname } = new URL(url);
  const headers = Object.entries({ host, ...HEADERS, "content-length": body(id).length });
  const lines = [`POST ${pathname} HTTP/1.1`, ...headers.map((pair) => pair.join(": "))];
  return [...lines, "", body(id)].join("\r\n");
}

/** Whether a JSON or event-stream body holds the successful response to this call. */
export function isSuccess(text, id) {
  if (text[0] === "{") return isResponse(JSON.parse(text), id);
  let answered = false;
  for (let at = text.indexOf("data: "); at >= 0; ) {
    const end = text.indexOf("\n", at);
    const message = JSON.parse(text.slice(at + 6, end));
    if (message.method === undefined) answered = isResponse(message, id);
    else if (message.params.progressToken !== id) return false;
    at = text.indexOf("data: ", end);
  }
  return answered;
}

const isResponse = ({ jsonrpc, id, result }, wantedId) =>
  jsonrpc === "2.0" && id === wantedId && Array.isArray(result?.content) && !result.isError;
