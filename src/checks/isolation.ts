import { randomUUID } from "node:crypto";
import type { Failure } from "../core/failure.ts";
import { valueAt } from "../core/json.ts";
import { counted } from "../core/units.ts";
import { untilRouted } from "../mcp/detect.ts";
import { ping } from "../mcp/listen.ts";
import type { Check, CheckContext, ProbeClient } from "./harness/context.ts";
import {
  couldNotProbe,
  fail,
  inEveryVariant,
  type Judgement,
  notTested,
  pass,
} from "./harness/judgement.ts";
import type { ToolUse } from "./harness/plan.ts";
import type { ProtocolVariant } from "./harness/variants.ts";
import { notAnEcho, replyOf, saying } from "./probes/echo.ts";
import { openListener } from "./probes/listener.ts";
import { repeatedId } from "./probes/repeated-id.ts";
import { callTool } from "./probes/tool-call.ts";

/** Crossing depends on timing, so one round may miss it. */
const ECHO_ROUNDS = 5;
/** On stdio each client is a process. */
const CLIENTS = { http: 6, stdio: 2 };
/** For a reply that is sent to everyone to reach a second stream. */
const OVERHEARD_MS = 300;
/** Up to this share of calls may be cut by chance. */
const CHANCE_CUT_SHARE = 0.25;
const NAME_A_TOOL =
  "Name a tool that returns its string argument with --echo-tool, or one that reports progress with --slow-tool.";
const FIX =
  "Give each session, or each stateless request, its own server and transport object. Request ids are unique only within one client.";

const NO_ECHO: Failure = { kind: "tool-error", reason: "a reply did not hold its argument" };

/** What went astray when clients called at once. */
interface Tally {
  calls: number;
  crossedReplies: number;
  crossedProgress: number;
  lostReplies: number;
}

export const check: Check = (context) =>
  inEveryVariant(context, async (variant) => {
    if (await overhears(context, variant))
      return crossing("A client that had sent nothing got the reply to another's request.", {
        crossedReplies: 1,
      });
    const { echo, slow } = context.tools;
    if (context.withoutCompany) return context.withoutCompany;
    if (!echo && !slow)
      return (
        context.withoutSlowTool ??
        notTested(
          "This needs a tool whose replies differ for each client, and none was named.",
          NAME_A_TOOL,
        )
      );
    // Alone first: this shows that the tools work, and how long to wait for them in company.
    const { value: alone, failure } = await context.connect(variant);
    if (failure !== undefined) return couldNotProbe(context, failure);
    const startMs = performance.now();
    const firstMark = randomUUID();
    for (const use of [echo, slow].filter((one) => one !== undefined)) {
      const { call } = await callTool(context, alone, use === echo ? saying(use, firstMark) : use);
      if (call.failure && call.failure.kind !== "stream-cut")
        return couldNotProbe(context, call.failure);
      if (use === echo && call.result && !replyOf(call).includes(firstMark)) return notAnEcho(use);
    }
    const aloneMs = performance.now() - startMs;
    return Promise.all([
      acrossClients(context, variant, aloneMs, firstMark),
      repeatedId(context, variant, aloneMs),
    ]);
  });

const crossing = (summary: string, evidence: Judgement["evidence"]): Judgement => ({
  ...fail(summary, evidence, FIX),
  causes: ["timeout", "protocol"],
});

async function acrossClients(
  context: CheckContext,
  variant: ProtocolVariant,
  aloneMs: number,
  firstMark: string,
): Promise<Judgement> {
  const count = CLIENTS[context.isHttp ? "http" : "stdio"];
  const { value: clients, failure } = await context.connectSeveral(variant, count, {
    // A server may take the calls one after another.
    timeoutMs: context.patienceMs + count * aloneMs,
    firstId: context.harness.freshIds(),
    listens: true,
  });
  if (failure !== undefined) return couldNotProbe(context, failure);
  const { tally, failures, progressEvents } = await callTogether(context, clients, firstMark);
  await Promise.all(clients.map(({ detector }) => detector.close()));

  const faults = [
    tally.crossedReplies > 0 &&
      `${counted(tally.crossedReplies, "call")} got another client's reply`,
    tally.crossedProgress > 0 &&
      `${counted(tally.crossedProgress, "progress event")} reached the wrong client`,
    tally.lostReplies > 0 && `${counted(tally.lostReplies, "call")} that works alone got no reply`,
  ].filter(Boolean);
  const together = `${count} clients made ${counted(tally.calls, "call")} at once with the same request ids`;
  if (faults.length > 0) return crossing(`${together}: ${faults.join(", and ")}.`, { ...tally });
  // Any failure but a chance cut leaves a reply unseen that might have been another's.
  const spoiler = failures.find(
    ({ kind }, index) => kind !== "stream-cut" || index >= CHANCE_CUT_SHARE * tally.calls,
  );
  if (spoiler !== undefined) return couldNotProbe(context, spoiler);
  const compared = [context.tools.echo && "reply", progressEvents > 0 && "progress event"]
    .filter(Boolean)
    .join(" and ");
  if (compared === "") return notTested("The slow tool reported no progress.", NAME_A_TOOL);
  return pass(`${together}, and each ${compared} reached the right client.`, { ...tally });
}

/** Whether one client's stream carries the reply to another's ping, which needs no tool to see. */
async function overhears(context: CheckContext, variant: ProtocolVariant): Promise<boolean> {
  if (!context.isHttp || !variant.hasSession) return false;
  const [{ value: listener }, { value: speaker }] = await Promise.all([
    openListener(context, variant),
    context.connect(variant, { timeoutMs: context.patienceMs }),
  ]);
  if (listener === undefined || speaker === undefined) return false;
  const { id } = await untilRouted(() => ping(speaker));
  const heard = new RegExp(`"id": ?${id}\\b`);
  return context.harness.until(
    OVERHEARD_MS,
    () => listener.notices["unknown-id"] && heard.test(listener.stream?.text ?? ""),
  );
}

/** These clients count their ids from the same start, so each round's ids are equal. */
async function callTogether(
  context: CheckContext,
  clients: ProbeClient[],
  firstMark: string,
): Promise<{ tally: Tally; failures: Failure[]; progressEvents: number }> {
  const { echo, slow } = context.tools;
  const speakers = new Map<string, ProbeClient | undefined>([[firstMark, undefined]]);
  const tally = { calls: 0, crossedReplies: 0, crossedProgress: 0, lostReplies: 0 };
  const failures: Failure[] = [];
  let progressEvents = 0;
  const owners = new Map<unknown, ProbeClient>();
  for (const client of clients) {
    client.session.onNotification = (message) => {
      const owner = owners.get(valueAt(message, ["params", "progressToken"]));
      if (owner !== undefined && owner !== client) tally.crossedProgress++;
    };
  }
  const round = async (use: ToolUse, marks: string[] = []) => {
    const made = clients.map(async (client, index) => {
      const mark = marks[index];
      if (mark) speakers.set(mark, client);
      const { call, progress } = await callTool(context, client, mark ? saying(use, mark) : use, {
        onSent: (_, token) => void owners.set(token, client),
      });
      const reply = replyOf(call);
      tally.calls++;
      progressEvents += progress.length;
      const isOwn = mark === undefined || reply.includes(mark);
      // Without its own mark, it may be an earlier reply that a cache kept.
      const isCrossed = (isOwn ? marks : [...speakers.keys()]).some(
        (other) => speakers.get(other) !== client && reply.includes(other),
      );
      if (isCrossed) tally.crossedReplies++;
      else if (call.failure?.kind === "timeout") tally.lostReplies++;
      else if (call.failure) failures.push(call.failure);
      else if (!isOwn) failures.push(NO_ECHO);
    });
    await Promise.all(made);
  };
  for (let left = ECHO_ROUNDS; echo && left > 0 && tally.lostReplies === 0; left--) {
    await round(
      echo,
      clients.map(() => randomUUID()),
    );
  }
  if (slow && tally.lostReplies === 0) await round(slow);
  return { tally, failures, progressEvents };
}
