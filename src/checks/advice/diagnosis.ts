import type { Failure } from "../../core/failure.ts";
import { within } from "../../core/waiting.ts";
import type { HttpTarget } from "../../http/target.ts";
import { adviceFor } from "../../mcp/advice.ts";
import { HEADER_MISMATCH } from "../../mcp/protocol.ts";
import { maskUrl } from "../../secrets/urls.ts";
import type { CheckContext } from "../harness/context.ts";
import type { Probe } from "../harness/harness.ts";
import { fail, type Judgement } from "../harness/judgement.ts";
import { refusedIn, streamOf } from "../harness/traffic.ts";
import { reproduction } from "./curl.ts";

/** For a handshake at a path that we only guess. */
const GUESS_MS = 2000;
export const PASS_HEADERS =
  "Let the Mcp-Session-Id, MCP-Protocol-Version, Mcp-Method, Mcp-Name and Mcp-Param-* headers through in both directions.";

/** Why a client got no session, as far as further probes can tell. */
export async function diagnose(
  context: CheckContext,
  probe: Probe,
  failure: Failure,
): Promise<Judgement> {
  const { harness } = context;
  const { target } = probe;
  const known = target.kind === "http" ? await explain(context, probe, target, failure) : undefined;
  const summary = `No session: ${context.describe(failure)}.${challengeIn(context, failure)}${known ? ` ${known.words}` : ""}`;
  const curl = reproduction(harness, probe, refusedIn(probe, failure));
  const fix = [known?.fix ?? adviceFor(failure, target), curl];
  return fail(summary, { fault: known?.fault ?? failure.kind, status: failure.status }, fix);
}

export const challengeIn = ({ harness }: CheckContext, { challenge }: Failure): string =>
  challenge ? ` Its challenge: ${harness.secrets.excerpt(challenge)}` : "";

type Explanation = { fault: string; words: string; fix: string } | undefined;

async function explain(
  context: CheckContext,
  probe: Probe,
  target: HttpTarget,
  { status, kind, code, detail = "" }: Failure,
): Promise<Explanation> {
  const stripped = (words: string) => ({ fault: "stripped-header", words, fix: PASS_HEADERS });
  if (code === HEADER_MISMATCH)
    return stripped("The Mcp-* request headers are removed or changed on the way.");
  if (code === "FOREIGN_ENDPOINT") {
    return {
      fault: "foreign-endpoint",
      words: "Clients refuse to post there.",
      fix: "Have the server send a relative endpoint URL, or its public address.",
    };
  }
  if (status === 403 || status === 421) {
    const name = /origin/i.test(detail)
      ? "Origin"
      : status === 421 || /host/i.test(detail)
        ? "Host"
        : undefined;
    const fix = `Add the public name to the server's allowed ${name?.toLowerCase()}s, or have the proxy send one that it allows.`;
    return (
      name && {
        fault: name.toLowerCase(),
        words: `The server refuses the ${name} header that it gets.`,
        fix,
      }
    );
  }
  const endpoint = /^event: ?endpoint\r?\ndata: ?(.*?)\r?$/m.exec(streamOf(probe)?.text ?? "")?.[1];
  if (endpoint !== undefined) return lostPrefix(context, target, endpoint);

  const gotSessionId = probe.recordings.some(({ headers }) => headers.has("mcp-session-id"));
  const confirming = probe.recordings.some(({ request }) =>
    request.body?.includes("notifications/initialized"),
  );
  if (confirming && gotSessionId && kind === "session-lost") {
    return stripped(
      "The server issued session ids and never recognised one, so Mcp-Session-Id is probably removed from requests.",
    );
  }
  if (confirming && !gotSessionId && (status === 400 || status === 404)) {
    return stripped(
      "The server wants a session id, and none came with `initialize`: Mcp-Session-Id is removed from responses.",
    );
  }
  return status !== undefined && status !== 401 && status !== 429 && status < 500
    ? otherPath(context, target)
    : undefined;
}

/** A proxy that mounts the server under a prefix does not add it to the endpoint event. */
async function lostPrefix(
  { harness }: CheckContext,
  target: HttpTarget,
  endpoint: string,
): Promise<Explanation> {
  const segments = new URL(target.url).pathname.split("/");
  const prefixes = segments.slice(2).map((_, index) => segments.slice(0, index + 2).join("/"));
  const body = '{"jsonrpc":"2.0","method":"notifications/initialized"}';
  for (const prefix of endpoint.startsWith("/")
    ? prefixes.filter((one) => !endpoint.startsWith(`${one}/`))
    : []) {
    const probe = await harness.probe();
    await probe.detector.newSession({ transport: "legacy-sse", version: "" }).transport.open();
    const path = prefix + (/^data: ?(.*?)\r?$/m.exec(streamOf(probe)?.text ?? "")?.[1] ?? "");
    const { status = 500 } = await harness.fetch(probe, {
      method: "POST",
      path,
      headers: ["content-type", "application/json"],
      body,
    });
    if (status >= 300) continue;
    const shown = new URL(maskUrl(new URL(prefix, target.url))).pathname;
    const fix = "Tell the server its public base path, or route the endpoint's path to it as well.";
    return {
      fault: "lost-prefix",
      words: `The endpoint event has lost the prefix ${shown}: a POST with it is accepted.`,
      fix,
    };
  }
  return undefined;
}

async function otherPath({ harness }: CheckContext, target: HttpTarget): Promise<Explanation> {
  const here = new URL(target.url).pathname;
  const folder = here.replace(/\/+$/, "");
  const bases = [folder, folder.replace(/\/[^/]*$/, ""), ""];
  const paths = new Set([
    folder || "/",
    `${folder}/`,
    ...["/mcp", "/sse"].flatMap((name) => bases.map((base) => base + name)),
    "/",
  ]);
  paths.delete(here);
  const tried = [...paths].map(async (pathname) => {
    const url = Object.assign(new URL(target.url), { pathname }).href;
    const { detector } = await harness.probe({ target: { ...target, url } });
    return (await within(GUESS_MS, detector.detect()))?.value && maskUrl(url);
  });
  const found = (await Promise.all(tried)).find(Boolean);
  return found
    ? { fault: "wrong-path", words: `An MCP server answers at ${found}.`, fix: `Use ${found}` }
    : undefined;
}
