import { printable } from "../../core/text.ts";
import type { HttpRequest } from "../../http/handler.ts";
import { pairs } from "../../http/headers.ts";
import type { Recording } from "../../http/recording.ts";
import { pathOf } from "../../http/route.ts";
import type { HttpTarget } from "../../http/target.ts";
import { maskUrl } from "../../secrets/urls.ts";
import type { Lab, Probe } from "../lab.ts";
import { streamOf } from "../watching.ts";

const quoted = (text: string): string => `'${printable(text).replaceAll("'", "'\\''")}'`;

/** Shell lines that repeat an exchange. Each secret is left to a variable. */
export function reproduction(
  lab: Lab,
  probe: Probe,
  recording: Recording | undefined,
): string | undefined {
  const { target, recordings } = probe;
  if (recording === undefined || target.kind !== "http") return undefined;
  // A legacy POST means nothing once its stream has closed, so that stream is shown instead.
  const isLegacyPost = recording.request.path !== pathOf(new URL(target.url));
  const { request } = (isLegacyPost && streamOf(probe)) || recording;
  const opening = recordings.find(({ headers }) => headers.has("mcp-session-id"));
  const lines = [
    opening &&
      request.headers.includes("mcp-session-id") &&
      `SESSION=$(${command(lab, target, opening.request, "-s -o /dev/null -w '%header{mcp-session-id}'")})`,
    command(lab, target, request, "-N -i"),
  ].filter(Boolean);
  const variables = [...new Set(lines.join().match(/(?<=")\$\w+(?=")/g))].join(" and ");
  const title = variables ? `To see it, with ${variables} set:` : "To see it:";
  return [title, ...lines.map((line) => `    ${line}`)].join("\n");
}

function command(lab: Lab, target: HttpTarget, request: HttpRequest, flags: string): string {
  const secretHeaders = lab.plan.target.kind === "http" ? lab.plan.target.headers : {};
  const { url } = target;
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
    `curl ${flags} ${target.http2 ? "--http2-prior-knowledge" : "--http1.1"} --compressed`,
    target.cert && '--cert "$CERT" --key "$KEY"',
    target.auth && `-H ${quoted("authorization: Bearer ")}"$TOKEN"`,
    target.insecure && "-k",
    target.cacert && `--cacert ${quoted(target.cacert)}`,
    target.proxy && '--proxy "$PROXY"',
    ...target.resolve.map(
      ({ host, port, address }) => `--resolve ${quoted(`${host}:${port}:${address}`)}`,
    ),
    request.method !== "GET" && request.method !== "POST" && `-X ${request.method}`,
    ...headers.map((header) => `-H ${header}`),
    request.body && `--data-raw ${quoted(lab.secrets.scrub(request.body))}`,
    maskUrl(url) === url ? quoted(url) : '"$URL"',
  ];
  return words.filter(Boolean).join(" ");
}
