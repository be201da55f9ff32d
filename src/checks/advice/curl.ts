import type { FixPart } from "../../core/finding.ts";
import { printable } from "../../core/text.ts";
import type { HttpRequest } from "../../http/handler.ts";
import { pairs } from "../../http/headers.ts";
import type { Recording } from "../../http/recording.ts";
import { pathOf } from "../../http/route.ts";
import type { HttpTarget } from "../../http/target.ts";
import { maskUrl } from "../../secrets/urls.ts";
import type { Harness, Probe } from "../harness/harness.ts";
import { streamOf } from "../harness/traffic.ts";

const quoted = (text: string): string => `'${printable(text).replaceAll("'", "'\\''")}'`;

/** Shell lines that repeat an exchange. Each secret is left to a variable. */
export function reproduction(
  harness: Harness,
  probe: Probe,
  recording: Recording | undefined,
): FixPart | undefined {
  const { target, recordings } = probe;
  if (recording === undefined || target.kind !== "http") return undefined;
  // A legacy POST means nothing once its stream has closed, so that stream is shown instead.
  const isLegacyPost = recording.request.path !== pathOf(new URL(target.url));
  const { request } = (isLegacyPost && streamOf(probe)) || recording;
  const opening = recordings.find(({ headers }) => headers.has("mcp-session-id"));
  const lines = [
    opening &&
      request.headers.includes("mcp-session-id") &&
      `SESSION=$(${command(harness, target, opening.request, "-s -o /dev/null -w '%header{mcp-session-id}'")})`,
    command(harness, target, request, "-N -i"),
  ].filter((line) => typeof line === "string");
  const variables = [...new Set(lines.join().match(/(?<=")\$\w+(?=")/g))].join(" and ");
  const title = variables ? `To see it, with ${variables} set:` : "To see it:";
  return { text: title, code: lines };
}

function command(
  harness: Harness,
  target: HttpTarget,
  request: HttpRequest,
  flags: string,
): string {
  const secretHeaders = harness.plan.target.kind === "http" ? harness.plan.target.headers : {};
  const { url } = target;
  const headers = [...new Map([...pairs(request.headers), ...Object.entries(target.headers)])].map(
    ([name, value]) => {
      if (name === "mcp-session-id") return '"mcp-session-id: $SESSION"';
      const variable = name.toUpperCase().replace(/\W/g, "_");
      return name in secretHeaders && value === secretHeaders[name]
        ? `${quoted(`${name}: `)}"$${variable}"`
        : quoted(`${name}: ${harness.secrets.scrub(value)}`);
    },
  );
  const words = [
    `curl ${flags} ${target.http2 ? "--http2-prior-knowledge" : "--http1.1"} --compressed`,
    target.cert && '--cert "$CERT" --key "$KEY"',
    target.auth && `-H ${quoted("authorization: Bearer ")}"$TOKEN"`,
    target.insecure && "-k",
    target.cacert && `--cacert ${quoted(harness.secrets.scrub(target.cacert))}`,
    target.proxy && '--proxy "$PROXY"',
    ...target.resolve.map(
      ({ host, port, address }) => `--resolve ${quoted(`${host}:${port}:${address}`)}`,
    ),
    request.method !== "GET" && request.method !== "POST" && `-X ${request.method}`,
    ...headers.map((header) => `-H ${header}`),
    request.body && `--data-raw ${quoted(harness.secrets.scrub(request.body))}`,
    harness.secrets.scrub(maskUrl(url)) === url ? quoted(url) : '"$URL"',
  ];
  return words.filter(Boolean).join(" ");
}
