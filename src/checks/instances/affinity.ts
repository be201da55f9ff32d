import { range } from "../../core/numbers.ts";
import { counted } from "../../core/units.ts";
import type { Call } from "../../mcp/call.ts";
import { handshake } from "../../mcp/handshake.ts";
import { ping } from "../../mcp/listen.ts";
import { reproduction } from "../advice/curl.ts";
import { fixFor } from "../advice/fixes.ts";
import { fail, type Judgement, notTested, pass } from "../check.ts";
import { countLost, misroutingOf, type Routing } from "../judges/routing.ts";
import type { Probe } from "../lab.ts";
import type { Subject } from "../subject.ts";
import type { Way } from "../ways.ts";
import { clientsFor } from "./sample.ts";

const REQUESTS = 5;
const PATIENCE_MS = 2000;
/** More lost requests, or more sessions that show nothing, would only take longer. */
const ENOUGH_LOST = 20;
const ENOUGH_FRUITLESS = 2;

/** Whether each request reaches the instance that has its session. */
export async function affinity(subject: Subject, way: Way): Promise<Judgement> {
  const probes: Probe[] = [];
  const route = async (cookies?: true): Promise<Routing> => {
    const routing: Routing = [];
    for (const index of range(clientsFor(subject))) {
      const probe = await subject.probe({
        freshConnections: index % 2 === 1,
        ...(cookies && { cookies }),
      });
      probes.push(probe);
      routing.push(await trySession(probe, way));
      const fruitless = routing.filter((found) => found.length < REQUESTS / 2).length;
      if (countLost(routing) > ENOUGH_LOST || fruitless > ENOUGH_FRUITLESS) break;
    }
    return routing;
  };
  const routing = await route();
  const setsCookies = probes.some(({ recordings }) =>
    recordings.some(({ headers }) => headers.has("set-cookie")),
  );
  const misrouting = misroutingOf(
    routing,
    setsCookies && countLost(routing) > 0 ? await route(true) : undefined,
  );
  const requests = routing.flat().length;
  if (misrouting === undefined) {
    if (requests < routing.length * REQUESTS)
      return notTested(
        `Only ${counted(requests, "request")} could be made.`,
        "Mend the other findings first.",
      );
    return pass(
      `All ${requests} requests of ${routing.length} sessions found their session, on new and reused connections.`,
    );
  }
  const lostIn = (probe: Probe) =>
    probe.recordings.find(
      ({ status, request }) => request.method === "POST" && (status === 404 || status === 400),
    );
  const isLegacy = way.protocol.transport === "legacy-sse";
  const probe = probes.find(lostIn);
  const curl = probe && !isLegacy ? reproduction(subject.lab, probe, lostIn(probe)) : undefined;
  const evidence = { pattern: misrouting.pattern, lost: countLost(routing), requests };
  return fail(
    misrouting.words,
    evidence,
    fixFor(subject.lab, isLegacy ? "addressAffinity" : "affinity", curl),
  );
}

/** Whether each request of one new session found it. Other failures say nothing either way. */
async function trySession({ detector, recordings }: Probe, way: Way): Promise<boolean[]> {
  const found: boolean[] = [];
  const session = detector.newSession(way.protocol, PATIENCE_MS);
  const note = async (send: () => Promise<Call>) => {
    const call = await send();
    const kind = call.failure?.kind;
    // Some legacy servers never answer a POST for a session that they do not know.
    const isIgnored =
      kind === "timeout" && way.protocol.transport === "legacy-sse" && call.headersMs === undefined;
    const namedSession = recordings.length > 1;
    if (kind === "session-lost" || isIgnored) found.push(false);
    else if (namedSession && (kind === undefined || kind === "rpc-error")) found.push(true);
    return call;
  };
  await handshake(session, note);
  for (const _ of range(found.length > 0 ? REQUESTS : 0)) {
    const known = found.length;
    const { failure } = await note(() => ping({ session, protocol: way.protocol }));
    if (failure?.kind === "timeout" && found.length === known) break;
  }
  await detector.close();
  return found;
}
