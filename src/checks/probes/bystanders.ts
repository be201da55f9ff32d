import { within } from "../../core/waiting.ts";
import type { Call } from "../../mcp/call.ts";
import { untilRouted } from "../../mcp/detect.ts";
import type { Outcome } from "../../mcp/handshake.ts";
import { ping, wasAnswered } from "../../mcp/listen.ts";
import type { CheckContext, ProbeClient } from "../harness/context.ts";
import type { ToolUse } from "../harness/plan.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import { type Bystander, isDelay, type WatchedCall } from "../judges/company.ts";
import { callTool } from "./tool-call.ts";

/** Two, so that one is likely to share the caller's process where there are several. */
const OTHER_CLIENTS = 2;
/** The pause between a bystander's requests grows with the call's age, so a long call costs few more. */
const LEAST_PAUSE_MS = 100;
const PAUSE_SHARE = 1 / 4;
/** By now a tool that blocks has nearly always begun to. */
const FIRST_LOOK_MS = 1200;

/** The quickest of these is the usual time. The first often pays for a connection or a cold start. */
const BASELINE_TRIES = 3;

const tookMs = ({ endMs, releasedMs }: Call): number => endMs - releasedMs;

/**
 * Makes one slow call, while its own session and other clients keep sending quick requests.
 * `onUndisturbed` is called early if none of those has had to wait.
 */
export async function watchSlowCall(
  context: CheckContext,
  variant: ProtocolVariant,
  slow: ToolUse,
  onUndisturbed = () => {},
): Promise<Outcome<WatchedCall>> {
  const { harness, isHttp } = context;
  const { value: clients, failure } = await context.connectSeveral(
    variant,
    isHttp ? 1 + OTHER_CLIENTS : 1,
  );
  if (failure !== undefined) return { failure };
  const [caller] = clients;
  const senders = await Promise.all(
    clients.map((client) => sendersFor(context, client, client === caller)),
  );

  const startMs = performance.now();
  let isOver = false;
  const made = callTool(context, caller, slow).finally(() => {
    isOver = true;
  });
  const waitingSince = new Map<Bystander, number>();
  const repeating = senders.flat().map(async ({ bystander, send }) => {
    const pauseMs = () => Math.max(LEAST_PAUSE_MS, (performance.now() - startMs) * PAUSE_SHARE);
    while (!(await harness.until(pauseMs(), () => isOver || harness.isClosed))) {
      waitingSince.set(bystander, performance.now());
      const call = await send();
      waitingSince.delete(bystander);
      const ownMs = harness.stalledMsSince(call.releasedMs);
      bystander.waitsMs.push(Math.max(0, tookMs(call) - ownMs));
      if (isDelay(bystander, tookMs(call))) bystander.spoiltMs += ownMs;
      if (!isServed(bystander, call)) bystander.failure ??= call.failure;
    }
  });
  const bystanders = senders.flat().map(({ bystander }) => bystander);
  const isDisturbed = (one: Bystander) =>
    [...one.waitsMs, performance.now() - (waitingSince.get(one) ?? Infinity)].some((waitMs) =>
      isDelay(one, waitMs),
    );
  await harness.until(FIRST_LOOK_MS, () => isOver);
  if (!isOver && !bystanders.some(isDisturbed)) onUndisturbed();

  const { call } = await made;
  await within(context.patienceMs, Promise.all(repeating));
  for (const bystander of waitingSince.keys())
    bystander.failure ??= { kind: "timeout", reason: "no answer, even after the slow call ended" };
  const seen = bystanders.map((one) => ({ ...one, waitsMs: [...one.waitsMs] }));
  await Promise.all(clients.map(({ detector }) => detector.close()));
  return { value: { callMs: tookMs(call), failure: call.failure, bystanders: seen } };
}

const isServed = ({ request }: Pick<Bystander, "request">, call: Call): boolean =>
  request === "ping" ? wasAnswered(call) : call.failure === undefined;

/** The quick requests that work for this client while the server is idle, with their usual time. */
async function sendersFor(context: CheckContext, client: ProbeClient, isCaller: boolean) {
  const quick = context.tools.echo ?? context.tools.quick;
  const requests = {
    ping: () => untilRouted(() => ping(client)),
    call: quick && (async () => (await callTool(context, client, quick)).call),
  };
  const senders: { bystander: Bystander; send: () => Promise<Call> }[] = [];
  for (const request of ["ping", "call"] as const) {
    const send = requests[request];
    if (send === undefined) continue;
    const timesMs: number[] = [];
    while (timesMs.length < BASELINE_TRIES) {
      const alone = await within(context.patienceMs, send());
      if (!alone || !isServed({ request }, alone)) break;
      timesMs.push(tookMs(alone));
    }
    const usualMs = Math.min(...timesMs);
    if (timesMs.length > 0)
      senders.push({ send, bystander: { isCaller, request, usualMs, waitsMs: [], spoiltMs: 0 } });
  }
  return senders;
}
