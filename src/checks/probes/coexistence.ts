import type { Failure } from "../../core/failure.ts";
import { range } from "../../core/numbers.ts";
import { inLanes } from "../../core/waiting.ts";
import type { Recording } from "../../http/recording.ts";
import { listen } from "../../mcp/listen.ts";
import type { CheckContext, ProbeClient } from "../harness/context.ts";
import type { Probe } from "../harness/harness.ts";
import { wasTurnedAway } from "../harness/judgement.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import type { Coexistence } from "../judges/company.ts";
import { LONGEST_MS } from "./listener.ts";
import { failureToPing } from "./serving.ts";

/** Handshakes at once: quick on a slow path, and no burst to speak of. */
const LANES = 8;
/** For the streams to open. A proxy may hold their headers for good. */
const SETTLE_MS = 500;
/** One more client for each backend that a balancer is likely to have. */
const COMEBACK_TRIES = 6;
/** Each request takes a new connection, which also finds a limit on those. */
const OPTIONS = { freshConnections: true, isImpatient: true, timeoutMs: LONGEST_MS };

const isStream = ({ request }: Recording): boolean =>
  request.method === "GET" || request.body?.includes('"subscriptions/listen"') === true;

const streamsOf = (probes: Probe[]): Recording[] =>
  probes
    .flatMap(({ detector, recordings }) => (detector.isClosed ? [] : recordings))
    .filter((one) => isStream(one) && !one.end && one.disconnectedMs === undefined);

/** Connects this many clients, each with its long-lived stream, and sees whether the first is still served. */
export async function gather(
  context: CheckContext,
  variant: ProtocolVariant,
  size: number,
): Promise<Coexistence> {
  const { harness } = context;
  const clients: ProbeClient[] = [];
  let refusal: Failure | undefined;
  const join = async () => {
    if (refusal !== undefined) return;
    const { value, failure } = await context.connect(variant, OPTIONS);
    if (failure === undefined) clients.push(value);
    else refusal ??= failure;
  };
  await join();
  // Where even one more is refused, the client that made contact is the one that was there first.
  const first = clients[0] ?? variant;
  const wasServed = (await failureToPing(context, first)) === undefined;
  await inLanes(LANES, range(wasServed ? size - 1 : 0), join);
  for (const client of clients) void listen(client);
  await harness.until(SETTLE_MS, () => streamsOf(clients).every(({ status }) => status));

  let loss = wasServed ? await failureToPing(context, first) : undefined;
  // A server may only have been busy opening the streams.
  loss &&= await failureToPing(context, first);
  const crowd = {
    clients: clients.length,
    hasStreams: streamsOf(clients).length > 0,
    streams: streamsOf(harness.probes).filter(({ status }) => status === 200).length,
  };
  // A session that is found again was misrouted, which is for `instances` to say.
  for (let tries = 0; loss?.kind === "session-lost" && tries < COMEBACK_TRIES; tries++) {
    await join();
    loss = await failureToPing(context, first);
  }
  const leave = (some: ProbeClient[]) => Promise.all(some.map(({ detector }) => detector.close()));
  await leave(clients.slice(1));
  const recovers = loss !== undefined && (await failureToPing(context, first)) === undefined;
  await leave(clients);

  if (loss !== undefined && loss.kind !== "rate-limited")
    return { ...crowd, fault: recovers ? "crowded-out" : "displaced", failure: loss };
  if (wasServed && refusal !== undefined && !wasTurnedAway(refusal))
    return { ...crowd, fault: "refused", failure: refusal };
  return crowd;
}
