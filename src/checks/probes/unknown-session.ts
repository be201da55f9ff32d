import { untilRouted } from "../../mcp/detect.ts";
import { ping } from "../../mcp/listen.ts";
import { abilitiesOf } from "../../transport/all.ts";
import type { CheckContext } from "../harness/context.ts";
import {
  couldNotProbe,
  fail,
  type Judgement,
  pass,
  THROTTLED,
  warn,
} from "../harness/judgement.ts";
import { exchangeOf } from "../harness/traffic.ts";
import type { ProtocolVariant } from "../harness/variants.ts";

/** Whether a client is told to start again when its session is gone. */
export async function unknownSession(
  context: CheckContext,
  variant: ProtocolVariant,
): Promise<Judgement | undefined> {
  if (!variant.hasSession) return undefined;
  const { harness } = context;
  const { value: client, failure } = await context.connect(variant, {
    timeoutMs: context.patienceMs,
  });
  if (failure !== undefined) return couldNotProbe(context, failure);
  const known = await untilRouted(() => ping(client));
  const request = exchangeOf(client, known)?.request;
  await client.detector.close();
  // Silence for an unknown session means nothing where a known one gets none either.
  if (known.failure?.kind === "timeout") return couldNotProbe(context, known.failure);
  if (request === undefined) return undefined;

  // Where the server would not end the session, or may not have noticed yet, a changed id stands in.
  const isLegacy = abilitiesOf(variant.protocol).livesOnOneStream;
  const wasEnded =
    !isLegacy &&
    client.recordings.some(
      ({ request, status = 500 }) => request.method === "DELETE" && status < 300,
    );
  const changed = (id: string) =>
    wasEnded ? id : id.replace(/[0-9a-z](?=[^0-9a-z]*$)/i, (last) => (last === "0" ? "1" : "0"));
  const headers = request.headers.map((value, at) =>
    request.headers[at - 1] === "mcp-session-id" ? changed(value) : value,
  );
  const { status } = await harness.fetch(await context.probe(), {
    ...request,
    headers,
    path: isLegacy ? changed(request.path) : request.path,
  });
  if (status === 429) return THROTTLED;
  if (status === 404) return pass("An unknown session gets 404.");
  const summary = `An unknown session gets ${status === undefined ? "no answer" : `HTTP ${status}`}, not 404.`;
  const fix =
    "Answer 404: it is the only sign on which a client starts a new session after a restart.";
  // Legacy SSE has no rule for this, and a server that accepts any id locks nobody out.
  return (isLegacy || (status ?? 500) < 300 ? warn : fail)(
    summary,
    { fault: "unknown-session", status },
    fix,
  );
}
