import { range } from "../../core/numbers.ts";
import { counted } from "../../core/units.ts";
import type { Call } from "../../mcp/call.ts";
import { handshake } from "../../mcp/handshake.ts";
import { ping } from "../../mcp/listen.ts";
import { traitsOf } from "../../transport/all.ts";
import { reproduction } from "../advice/curl.ts";
import { fixFor } from "../advice/fixes.ts";
import type { CheckContext } from "../harness/context.ts";
import type { Probe } from "../harness/harness.ts";
import { fail, type Judgement, notTested, pass } from "../harness/judgement.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import { countLost, misroutingOf, type Routing } from "../judges/routing.ts";
import { clientsFor } from "./sample-size.ts";

const REQUESTS = 5;
const PATIENCE_MS = 2000;
/** More lost requests, or more sessions that show nothing, would only take longer. */
const ENOUGH_LOST = 20;
const ENOUGH_FRUITLESS = 2;

/** Whether each request reaches the instance that has its session. */
export async function affinity(
  context: CheckContext,
  variant: ProtocolVariant,
): Promise<Judgement> {
  const probes: Probe[] = [];
  const route = async (cookies?: true): Promise<Routing> => {
    const routing: Routing = [];
    for (const index of range(clientsFor(context))) {
      const probe = await context.probe({
        freshConnections: index % 2 === 1,
        ...(cookies && { cookies }),
      });
      probes.push(probe);
      routing.push(await trySession(probe, variant));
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
  const isLegacy = traitsOf(variant.protocol).livesOnOneStream;
  const probe = probes.find(lostIn);
  const curl = probe && !isLegacy ? reproduction(context.harness, probe, lostIn(probe)) : undefined;
  const evidence = { pattern: misrouting.pattern, lost: countLost(routing), requests };
  return fail(
    misrouting.words,
    evidence,
    fixFor(context.harness, isLegacy ? "addressAffinity" : "affinity", curl),
  );
}

/** Whether each request of one new session found it. Other failures say nothing either way. */
async function trySession(
  { detector, recordings }: Probe,
  variant: ProtocolVariant,
): Promise<boolean[]> {
  const found: boolean[] = [];
  const session = detector.newSession(variant.protocol, PATIENCE_MS);
  const note = async (send: () => Promise<Call>) => {
    const call = await send();
    const kind = call.failure?.kind;
    // Some legacy servers never answer a POST for a session that they do not know.
    const isIgnored =
      kind === "timeout" &&
      traitsOf(variant.protocol).livesOnOneStream &&
      call.headersMs === undefined;
    const namedSession = recordings.length > 1;
    if (kind === "session-lost" || isIgnored) found.push(false);
    else if (namedSession && (kind === undefined || kind === "rpc-error")) found.push(true);
    return call;
  };
  await handshake(session, note);
  for (const _ of range(found.length > 0 ? REQUESTS : 0)) {
    const known = found.length;
    const { failure } = await note(() => ping({ session, protocol: variant.protocol }));
    if (failure?.kind === "timeout" && found.length === known) break;
  }
  await detector.close();
  return found;
}
