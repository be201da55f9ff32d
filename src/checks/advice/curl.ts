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

/** How long curl keeps a stream open for another request, in seconds. */
const LINGER_S = 3;
/** A run of filler this long is generated, and not printed. */
const FILLER = /x{1000}x*/;

/**
 * Shell lines that repeat an exchange. Each secret is left to a variable.
 * `sideStream` is a GET to show at the same time, for this long.
 */
export function reproduction(
  harness: Harness,
  probe: Probe,
  recording: Recording | undefined,
  sideStream?: { request: HttpRequest; forMs: number },
): FixPart | undefined {
  const { target } = probe;
  if (recording === undefined || target.kind !== "http") return undefined;
  const curl: Curl = (request, flags, pathWord) =>
    command(harness, target, request, flags, pathWord);
  const stream = streamOf(probe);
  const isLegacyPost =
    recording.request.method === "POST" && recording.request.path !== pathOf(new URL(target.url));
  const code =
    isLegacyPost && stream
      ? legacyLines(curl, stream, recording)
      : [
          ...sessionLines(curl, probe, recording.request),
          ...(sideStream
            ? [
                `${curl(sideStream.request, `-sN -m ${Math.ceil(sideStream.forMs / 1000) + LINGER_S}`)} & sleep 1`,
              ]
            : []),
          curl(recording.request, "-N -i"),
        ];
  const variables = [...new Set(code.join().match(/(?<=")\$[A-Z]\w*(?=")/g))].join(" and ");
  return { text: variables ? `To see it, with ${variables} set:` : "To see it:", code };
}

type Curl = (request: HttpRequest, flags: string, pathWord?: string) => string;

/** The handshake that gives a request its session. Some servers run no tool before its second step. */
function sessionLines(curl: Curl, { recordings }: Probe, request: HttpRequest): string[] {
  const sending = (method: string) =>
    recordings.findLast((one) => one.request.body?.includes(`"method":"${method}"`))?.request;
  const [opening, confirming] = [sending("initialize"), sending("notifications/initialized")];
  if (opening === undefined || !request.headers.includes("mcp-session-id")) return [];
  return [
    `SESSION=$(${curl(opening, "-s -o /dev/null -w '%header{mcp-session-id}'")})`,
    ...(confirming && request.body?.includes('"tools/call"')
      ? [curl(confirming, "-s -o /dev/null")]
      : []),
  ];
}

/** A legacy POST needs an open stream, and goes to the path that the stream names. If it was accepted, the stream is what to see. */
function legacyLines(curl: Curl, stream: Recording, { request, status = 0 }: Recording): string[] {
  if (status < 400 || !/^data: ?\//m.test(stream.text)) return [curl(stream.request, "-N -i")];
  const readPath = "endpoint=$(sed -n '/^data:/{s/^data: *//p;q;}' | tr -d '\\r')";
  return [
    `${curl(stream.request, `-sN -m ${LINGER_S}`)} | { ${readPath}; ${curl(request, "-i", '"$endpoint"')}; }`,
  ];
}

function command(
  harness: Harness,
  target: HttpTarget,
  request: HttpRequest,
  flags: string,
  pathWord?: string,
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
  const shown = (text: string) => quoted(harness.secrets.scrub(text));
  const address = harness.secrets.scrub(maskUrl(url)) === url ? quoted(url) : '"$URL"';
  const { body = "" } = request;
  const filler = FILLER.exec(body);
  const words = [
    `curl ${flags} ${target.http2 ? "--http2-prior-knowledge" : "--http1.1"} --compressed`,
    target.cert && '--cert "$CERT" --key "$KEY"',
    target.auth && `-H ${quoted("authorization: Bearer ")}"$TOKEN"`,
    target.insecure && "-k",
    target.cacert && `--cacert ${shown(target.cacert)}`,
    target.proxy && '--proxy "$PROXY"',
    ...target.resolve.map(
      ({ host, port, address }) => `--resolve ${quoted(`${host}:${port}:${address}`)}`,
    ),
    request.method !== "GET" && request.method !== "POST" && `-X ${request.method}`,
    ...headers.map((header) => `-H ${header}`),
    filler ? "-H expect: --data-binary @-" : body && `--data-raw ${shown(body)}`,
    pathWord ? shown(new URL(url).origin) + pathWord : address,
  ];
  const line = words.filter(Boolean).join(" ");
  if (!filler) return line;
  const [before, after] = [
    body.slice(0, filler.index),
    body.slice(filler.index + filler[0].length),
  ];
  const generated = `head -c ${filler[0].length} /dev/zero | tr '\\0' x`;
  return `{ printf %s ${shown(before)}; ${generated}; printf %s ${shown(after)}; } | ${line}`;
}
