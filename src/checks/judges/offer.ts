import { valueAt } from "../../core/json.ts";
import type { ServerDescription } from "../../mcp/handshake.ts";
import type { Tool } from "../../mcp/lists.ts";
import { MODERN_VERSION } from "../../mcp/protocol.ts";

/** What the specification requires and the server left out. Load can be sent without any of it. */
export function omissions({
  version,
  capabilities,
  serverInfo,
  tools = [],
}: ServerDescription & { tools?: Tool[] | undefined }): string[] {
  const isNamed = serverInfo.name !== undefined && serverInfo.version !== undefined;
  const unschemed = tools.find((tool) => valueAt(tool, ["inputSchema", "type"]) !== "object");
  return [
    !capabilities && "the handshake has no capabilities",
    !isNamed && version !== MODERN_VERSION && "serverInfo lacks a name or a version",
    unschemed && `the tool "${unschemed.name}" has no inputSchema of type "object"`,
  ].filter((one) => typeof one === "string");
}
