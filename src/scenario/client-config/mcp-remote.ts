// mcp-remote lets a client that speaks only stdio reach a URL. We go there ourselves.
import { parseArgs } from "node:util";
import type { Named } from "../../secrets/credentials.ts";

const PROGRAM = /(^|[/\\])mcp-remote(@[^/\\]*|\.cmd|[/\\]dist[/\\]proxy\.js)?$/;
/** `--resource` is listed so that its value is not taken for the server. */
const OPTIONS = {
  header: { type: "string", multiple: true },
  transport: { type: "string" },
  resource: { type: "string" },
} as const;

/** What a command tells mcp-remote, if that is what it runs. */
export function throughMcpRemote(command: string[]) {
  const at = command.findIndex((word) => PROGRAM.test(word));
  if (at < 0) return undefined;
  const { values, positionals } = parseArgs({
    args: command.slice(at + 1),
    options: OPTIONS,
    strict: false,
  });
  const url = positionals.find((word) => /^(https?:\/\/|\$)/i.test(word));
  const headers = [values.header ?? []].flat().map((line): Named => {
    const [name = "", ...value] = String(line).split(":");
    // A line with no colon may be a token, and is refused without being shown.
    return value.length > 0 ? [name.trim(), value.join(":")] : ["", ""];
  });
  const [, type] = /^(http|sse)-only$/.exec(String(values.transport)) ?? [];
  return url === undefined ? undefined : { url, headers, type };
}
