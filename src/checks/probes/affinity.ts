import type { Failure } from "../../core/failure.ts";
import { range } from "../../core/numbers.ts";
import { counted } from "../../core/units.ts";
import type { Call } from "../../mcp/call.ts";
import { handshake } from "../../mcp/handshake.ts";
import { ping } from "../../mcp/listen.ts";
import { abilitiesOf } from "../../transport/all.ts";
import { reproduction } from "../advice/curl.ts";
import { fixFor } from "../advice/fixes.ts";
import type { CheckContext } from "../harness/context.ts";
import type { Probe } from "../harness/harness.ts";
import {
  couldNotProbe,
  fail,
  type Judgement,
  notTested,
  pass,
  SESSION_LOST,
} from "../harness/judgement.ts";
import { exchangeOf } from "../harness/traffic.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import { countLost, isMixed, misroutingOf, type Routing } from "../judges/routing.ts";
import { clientsFor } from "./sample-size.ts";

/** For each session or connection. Chance alone keeps this many on one of two backends once in 32. */
const REQUESTS = 5;
/** A legacy POST for an unknown session may never be answered, and there are many to try. */
const PATIENCE_MS = 2000;
/** More lost requests, or more sessions that show nothing, would only take longer. */
const ENOUGH_LOST = 20;
const ENOUGH_FRUITLESS = 2;
/** With three backends, none of this many connections finds the session once in 130. */
const CONNECTIONS = 12;

/** A session, and whether each of its requests found it. Other failures say nothing either way. */
interface TriedSession {
  probe: Probe;
  found: boolean[];
  failure: Failure | undefined;
  pingAgain(): Promise<boolean[]>;
}

/** Whether each request reaches the instance that has its session. */
export async function affinity(
  context: CheckContext,
  variant: ProtocolVariant,
): Promise<Judgement> {
  const sessions = await trySessions(context, variant);
  const alone = sessions.map(({ found }) => found);
  const together: Routing = [];
  if (countLost(alone) === 0) for (const one of sessions) together.push(await one.pingAgain());
  const probes = sessions.map(({ probe }) => probe);
  await close(sessions);

  const setsCookies = probes.some(({ recordings }) =>
    recordings.some(({ headers }) => headers.has("set-cookie")),
  );
  const withJar =
    setsCookies && countLost(alone) > 0 ? await trySessions(context, variant, true) : undefined;
  await close(withJar);
  const misrouting = misroutingOf({
    alone,
    together,
    withCookies: withJar?.map(({ found }) => found),
    byConnection: alone.some(isMixed) ? await tryConnections(context, variant) : undefined,
  });
  const all = [...alone, ...together];
  const requests = all.flat().length;
  if (misrouting === undefined) {
    if (alone.flat().length >= alone.length * REQUESTS)
      return pass(
        `All ${requests} requests of ${alone.length} sessions found their session, on new and reused connections.`,
      );
    const failure = sessions.find((one) => one.failure)?.failure;
    return failure
      ? couldNotProbe(context, failure)
      : notTested(`Only ${counted(requests, "request")} could be made.`);
  }

  const { pattern, words } = misrouting;
  const lostIn = (probe: Probe) =>
    probe.recordings.find(
      ({ status, request }) => request.method === "POST" && (status === 404 || status === 400),
    );
  const isLegacy = abilitiesOf(variant.protocol).livesOnOneStream;
  // One session by itself cannot show a collision.
  const probe = pattern === "colliding-ids" ? undefined : probes.find(lostIn);
  const curl = probe && reproduction(context.harness, probe, lostIn(probe));
  const remedy =
    pattern === "per-connection" ? "connectionAffinity" : isLegacy ? "addressAffinity" : "affinity";
  return {
    ...fail(
      words,
      { pattern, lost: countLost(all), requests },
      fixFor(context.harness, remedy, curl),
    ),
    mishap: SESSION_LOST,
    causes: isLegacy ? ["session-lost", "timeout"] : ["session-lost"],
    restsOn: pattern === "colliding-ids" ? { kind: "session-lost", reason: words } : undefined,
  };
}

const close = (sessions: TriedSession[] = []) =>
  Promise.all(sessions.map(({ probe }) => probe.detector.close()));

/** One after another, and all are left open. */
async function trySessions(
  context: CheckContext,
  variant: ProtocolVariant,
  cookies?: true,
): Promise<TriedSession[]> {
  const sessions: TriedSession[] = [];
  for (const index of range(clientsFor(context))) {
    const probe = await context.probe({
      freshConnections: index % 2 === 1,
      ...(cookies && { cookies }),
    });
    sessions.push(await trySession(probe, variant));
    const routing = sessions.map(({ found }) => found);
    const fruitless = routing.filter((found) => found.length < REQUESTS / 2).length;
    if (countLost(routing) > ENOUGH_LOST || fruitless > ENOUGH_FRUITLESS) break;
  }
  return sessions;
}

async function trySession(probe: Probe, { protocol }: ProtocolVariant): Promise<TriedSession> {
  const { detector, recordings } = probe;
  const session = detector.newSession(protocol, PATIENCE_MS);
  const tokens = detector.link.agent?.route.tokens;
  const openedWith = tokens?.header;
  let failure: Failure | undefined;
  const noting = (found: boolean[]) => async (send: () => Promise<Call>) => {
    const call = await send();
    const kind = call.failure?.kind;
    failure ??= call.failure;
    // Some legacy servers never answer a POST for a session that they do not know.
    const isIgnored =
      kind === "timeout" && abilitiesOf(protocol).livesOnOneStream && call.headersMs === undefined;
    const namedSession = recordings.length > 1;
    // A session that ends with its token is for `idle-session` to report.
    if ((kind === "session-lost" || isIgnored) && tokens?.header === openedWith) found.push(false);
    else if (namedSession && (kind === undefined || kind === "rpc-error")) found.push(true);
    return call;
  };
  const pings = async (found: boolean[], count: number) => {
    for (const _ of range(count)) {
      const known = found.length;
      const call = await noting(found)(() => ping({ session, protocol }));
      if (call.failure?.kind === "timeout" && found.length === known) break;
    }
    return found;
  };
  const found: boolean[] = [];
  const opened = await handshake(session, noting(found));
  await pings(found, found.length > 0 ? REQUESTS : 0);
  return {
    probe,
    found,
    failure: failure ?? opened.failure,
    pingAgain: () => pings([], found.length > 0 ? 1 : 0),
  };
}

/** Sends one session's ping over several connections, each of which is kept for all of its requests. */
async function tryConnections(context: CheckContext, variant: ProtocolVariant): Promise<Routing> {
  const { value: client } = await context.connect(variant, {
    freshConnections: true,
    timeoutMs: PATIENCE_MS,
  });
  const request = client && exchangeOf(client, await ping(client))?.request;
  const routing: Routing = [];
  while (request && routing.length < CONNECTIONS && !routing.some(isMixed)) {
    const probe = await context.probe();
    const found: boolean[] = [];
    for (const _ of range(REQUESTS)) {
      const { status, end } = await context.harness.fetch(probe, request, PATIENCE_MS);
      // A response that does not end takes its connection with it.
      if (status === undefined || end === undefined) return [];
      found.push(status < 300);
    }
    routing.push(found);
  }
  return routing;
}
