import { printable } from "../core/text.ts";
import { maskUrl } from "../core/urls.ts";
import { pairs } from "../http/headers.ts";
import type { Recording } from "../http/recording.ts";
import { pathOf } from "../http/route.ts";
import type { HttpRequest, HttpTarget } from "../http/types.ts";
import type { Lab, Probe } from "./lab.ts";

const quoted = (text: string): string => `'${printable(text).replaceAll("'", "'\\''")}'`;

/** Shell lines that repeat an exchange. Each secret is left to a variable. */
export function reproduction(
  lab: Lab,
  { target, recordings }: Probe,
  recording: Recording | undefined,
): string | undefined {
  if (recording === undefined || !("url" in target)) return undefined;
  const given = "url" in lab.plan.target ? lab.plan.target.headers : {};
  const curl = (request: HttpRequest, flags: string) => command(target, given, request, flags);
  const opening = recordings.find(({ headers }) => headers.has("mcp-session-id"));
  const needsSession =
    opening !== undefined && recording.request.headers.includes("mcp-session-id");
  const lines = [
    needsSession &&
      `SESSION=$(${curl(opening.request, "-s -o /dev/null -w '%header{mcp-session-id}'")})`,
    curl(recording.request, "-N"),
  ];
  return ["To see it:", ...lines.filter(Boolean).map((line) => `    ${line}`)].join("\n");
}

function command(
  target: HttpTarget,
  secretHeaders: Record<string, string>,
  request: HttpRequest,
  flags: string,
): string {
  const base = new URL(target.url);
  const url = request.path === pathOf(base) ? base.href : base.origin + request.path;
  const headers = [...new Map([...pairs(request.headers), ...Object.entries(target.headers)])].map(
    ([name, value]) => {
      if (name === "mcp-session-id") return '"mcp-session-id: $SESSION"';
      const variable = name.toUpperCase().replace(/\W/g, "_");
      return name in secretHeaders && value === secretHeaders[name]
        ? `${quoted(`${name}: `)}"$${variable}"`
        : quoted(`${name}: ${value}`);
    },
  );
  const words = [
    `curl ${flags} --http1.1 --compressed`,
    target.insecure && "-k",
    target.cacert && `--cacert ${quoted(target.cacert)}`,
    target.proxy && '--proxy "$PROXY"',
    ...target.resolve.map(
      ({ host, port, address }) => `--resolve ${quoted(`${host}:${port}:${address}`)}`,
    ),
    request.method !== "GET" && request.method !== "POST" && `-X ${request.method}`,
    ...headers.map((header) => `-H ${header}`),
    request.body && `--data-raw ${quoted(request.body)}`,
    maskUrl(url) === url ? quoted(url) : '"$URL"',
  ];
  return words.filter(Boolean).join(" ");
}
