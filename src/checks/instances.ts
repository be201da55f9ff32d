import { BUILT_IN } from "../core/built-in.ts";
import { range } from "../core/numbers.ts";
import { counted } from "../core/units.ts";
import { inLanes } from "../core/waiting.ts";
import type { Call } from "../mcp/call.ts";
import { handshake, serverName } from "../mcp/handshake.ts";
import { ping } from "../mcp/listen.ts";
import { listTools } from "../mcp/lists.ts";
import { isModern } from "../mcp/protocol.ts";
import { reproduction } from "./advice/curl.ts";
import { fixFor } from "./advice/fixes.ts";
import {
  acrossWays,
  type Check,
  fail,
  gravest,
  HTTP_ONLY,
  type Judgement,
  notTested,
  pass,
  UNREACHED,
} from "./check.ts";
import { countLost, misroutingOf, type Routing } from "./judges/routing.ts";
import { toolDifferences } from "./judges/tools.ts";
import type { Probe } from "./lab.ts";
import type { Subject, Way } from "./subject.ts";

/** With two backends, twelve sessions miss a fault about once in 4,000. */
const SESSIONS = 12;
const REQUESTS = 5;
const PATIENCE_MS = 2000;

export const check: Check = async (subject) => {
  if (!subject.isHttp) return HTTP_ONLY;
  const { lab, ways } = subject;
  const comparing = Promise.all(ways.map((way) => likeness(subject, way)));
  subject.comparing = comparing;
  const likenesses = await comparing;
  const judgements: (Judgement | undefined)[] = [];
  // One request at a time: requests in step with each other could all land on the right backend.
  for (const [index, way] of ways.entries()) {
    const routed = await (way.hasSession ? affinity : inputRounds)(subject, way);
    judgements.push(gravest([routed, likenesses[index]]));
  }
  const judged = acrossWays(ways, judgements);
  if (judged === UNREACHED) return judged;

  const { target, expectInstances = 1 } = lab.plan;
  const header = ("url" in target && target.instanceHeader) || BUILT_IN.instanceHeader;
  const names = lab.probes.flatMap(({ recordings }) =>
    recordings.flatMap(({ headers }) => headers.get(header) ?? []),
  );
  const seen = new Set(names).size;
  const evidence = { ...judged.evidence, instancesSeen: seen || undefined };
  const count =
    seen > 0
      ? `${counted(seen, "instance")} answered.`
      : "Nothing shows how many instances answered; --instance-header can.";
  const summary = `${judged.summary} ${count}`;
  if (judged.status === "fail" || Math.max(1, seen) >= expectInstances)
    return { ...judged, summary, evidence };
  const remedy =
    "Name a header that identifies the backend. Balancing by address sends one test machine to one instance, so check from another too.";
  return { ...notTested(`${summary} ${expectInstances} were expected.`, remedy), evidence };
};

const sessionsFor = ({ lab }: Subject) => Math.max(SESSIONS, 4 * (lab.plan.expectInstances ?? 0));

async function affinity(subject: Subject, way: Way): Promise<Judgement> {
  const probes: Probe[] = [];
  const route = async (cookies?: true): Promise<Routing> => {
    const routing: Routing = [];
    for (const index of range(sessionsFor(subject))) {
      const probe = await subject.probe({
        freshConnections: index % 2 === 1,
        ...(cookies && { cookies }),
      });
      probes.push(probe);
      routing.push(await trySession(probe, way));
      if (countLost(routing) > 20) break;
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
  if (found.length > 0)
    for (const _ of range(REQUESTS)) await note(() => ping({ session, protocol: way.protocol }));
  await detector.close();
  return found;
}

/** Whether new clients all meet the same server. */
async function likeness(subject: Subject, way: Way): Promise<Judgement | undefined> {
  const names = new Set([serverName(way, subject.lab.secrets)]);
  const differences = new Set<string>();
  let met = 0;
  await inLanes(3, range(sessionsFor(subject)), async (index) => {
    const { value: visitor } = await subject.visit(way, { freshConnections: true });
    if (visitor === undefined) return;
    // An uneven number of requests keeps round robin from sending each kind to one backend.
    if (index % 2 === 0) await ping(visitor);
    const { value: tools } = await listTools(visitor.session);
    await visitor.detector.close();
    met++;
    names.add(serverName(visitor, subject.lab.secrets));
    if (tools && way.tools)
      for (const one of toolDifferences(way.tools, tools)) differences.add(one);
  });
  const faults = [
    names.size > 1 && `Instances differ in version: ${[...names].join(", ")}.`,
    differences.size > 0 &&
      `Instances differ in their tools: ${subject.lab.secrets.excerpt([...differences].join(", "))}.`,
  ].filter(Boolean);
  if (faults.length > 0)
    return fail(
      faults.join(" "),
      { pattern: "different-servers" },
      "Finish or undo the roll-out, so that all run the same build.",
    );
  if (way.hasSession) return undefined;
  return met < SESSIONS / 2
    ? UNREACHED
    : pass(`The server keeps no sessions, and ${met} new clients met the same version and tools.`);
}

/** Whether any instance accepts the `requestState` that another gave out. */
async function inputRounds(subject: Subject, way: Way): Promise<Judgement | undefined> {
  const { quick, echo, slow } = subject.tools;
  if (!isModern(way.protocol) || subject.isBuiltIn) return undefined;
  const { value: visitor } = await subject.visit(way, { freshConnections: true });
  for (const use of [quick, echo, slow]) {
    if (!visitor || !use || (await subject.call(visitor, use)).call.rounds === 0) continue;
    const calls: Call[] = [];
    await inLanes(3, range(SESSIONS), async (index) => {
      const made = subject.call(visitor, use);
      if (index % 2 === 0) await ping(visitor);
      calls.push((await made).call);
    });
    const refused = calls.flatMap(({ rounds, failure }) =>
      rounds > 0 && failure && failure.kind !== "stream-cut" ? failure : [],
    );
    const [example] = refused;
    if (example === undefined)
      return pass(`All ${SESSIONS} calls that needed input were accepted in their next round.`);
    const seen = `${refused.length} of ${SESSIONS} calls that needed input failed in their next round: ${subject.describe(example)}.`;
    // A tool may fail simply because we decline what it asks.
    if (refused.length === SESSIONS && example.kind === "tool-error")
      return notTested(seen, "Name a tool that succeeds when its question is declined.");
    return fail(
      seen,
      { pattern: "request-state" },
      "Sign or encrypt requestState with a key that all instances share, and keep nothing for it in memory.",
    );
  }
  return undefined;
}
