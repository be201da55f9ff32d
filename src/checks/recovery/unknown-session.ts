import { untilRouted } from "../../mcp/detect.ts";
import { ping } from "../../mcp/listen.ts";
import { couldNotProbe, fail, type Judgement, pass, THROTTLED, warn } from "../check.ts";
import type { Subject } from "../subject.ts";
import { exchangeOf } from "../watching.ts";
import type { Way } from "../ways.ts";

const PING_MS = 5000;

/** Whether a client is told to start again when its session is gone. */
export async function unknownSession(subject: Subject, way: Way): Promise<Judgement | undefined> {
  if (!way.hasSession) return undefined;
  const { lab } = subject;
  const { value: visitor, failure } = await subject.visit(way, { timeoutMs: PING_MS });
  if (failure !== undefined) return couldNotProbe(subject, failure);
  const known = await untilRouted(() => ping(visitor));
  const request = exchangeOf(visitor, known)?.request;
  await visitor.detector.close();
  // Silence for an unknown session means nothing where a known one gets none either.
  if (known.failure?.kind === "timeout") return couldNotProbe(subject, known.failure);
  if (request === undefined) return undefined;

  // Where the server would not end the session, or may not have noticed yet, a changed id stands in.
  const isLegacy = way.protocol.transport === "legacy-sse";
  const wasEnded =
    !isLegacy &&
    visitor.recordings.some(
      ({ request, status = 500 }) => request.method === "DELETE" && status < 300,
    );
  const changed = (id: string) =>
    wasEnded ? id : id.replace(/[0-9a-z](?=[^0-9a-z]*$)/i, (last) => (last === "0" ? "1" : "0"));
  const headers = request.headers.map((value, at) =>
    request.headers[at - 1] === "mcp-session-id" ? changed(value) : value,
  );
  const { status } = await lab.fetch(await subject.probe(), {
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
