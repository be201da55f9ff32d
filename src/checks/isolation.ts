import { randomUUID } from "node:crypto";
import type { Failure } from "../core/failure.ts";
import { nestsDeeperThan, valueAt } from "../core/json.ts";
import { range } from "../core/numbers.ts";
import { counted } from "../core/units.ts";
import type { Call } from "../mcp/call.ts";
import { untilRouted } from "../mcp/detect.ts";
import { ping } from "../mcp/listen.ts";
import { type Check, couldNotProbe, fail, inEveryWay, notTested, pass } from "./check.ts";
import type { ToolUse } from "./plan.ts";
import { openListener } from "./probes/listener.ts";
import { callTool } from "./probes/tool-call.ts";
import type { Subject, Visitor } from "./subject.ts";
import type { Way } from "./ways.ts";

const ECHO_ROUNDS = 5;
const PING_MS = 2000;
const OVERHEARD_MS = 300;
const MAX_REPLY_DEPTH = 100;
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

const replyOf = ({ result = {} }: Call): string =>
  nestsDeeperThan(MAX_REPLY_DEPTH, result) ? "" : JSON.stringify(result);

const saying = ({ name, args }: ToolUse, mark: string): ToolUse => ({
  name,
  args: Object.fromEntries(Object.keys(args).map((key) => [key, mark])),
});

export const check: Check = (subject) =>
  inEveryWay(subject, async (way) => {
    const { echo, slow } = subject.tools;
    if (await overhears(subject, way))
      return fail(
        "A client that had sent nothing got the reply to another's request.",
        { crossedReplies: 1 },
        FIX,
      );
    if (!echo && !slow) {
      return notTested("No tool was named whose replies can be told apart.", NAME_A_TOOL);
    }
    // Alone first: this shows that the tools work, and how long to wait for them in company.
    const { value: alone, failure } = await subject.visit(way);
    if (failure !== undefined) return couldNotProbe(subject, failure);
    const startMs = performance.now();
    const firstMark = randomUUID();
    for (const use of [echo, slow].filter((one) => one !== undefined)) {
      const { call } = await callTool(subject, alone, use === echo ? saying(use, firstMark) : use);
      if (call.failure && call.failure.kind !== "stream-cut")
        return couldNotProbe(subject, call.failure);
      if (use === echo && call.result && !replyOf(call).includes(firstMark)) {
        return notTested(
          `"${use.name}" does not return its argument.`,
          "Name a tool that does with --echo-tool.",
        );
      }
    }
    const clients = subject.isHttp ? 6 : 2;
    // A server may rightly take the calls one after another.
    const timeoutMs = 3000 + clients * (performance.now() - startMs);
    const firstId = subject.lab.freshIds();
    const visits = await Promise.all(
      range(clients).map(() => subject.visit(way, { timeoutMs, firstId })),
    );
    const refusal = visits.find((visit) => visit.failure)?.failure;
    if (refusal !== undefined) return couldNotProbe(subject, refusal);

    const { tally, failures, progressEvents } = await callTogether(
      subject,
      visits.flatMap(({ value }) => value ?? []),
      firstMark,
    );
    const faults = [
      tally.crossedReplies > 0 &&
        `${counted(tally.crossedReplies, "call")} got another client's reply`,
      tally.crossedProgress > 0 &&
        `${counted(tally.crossedProgress, "progress event")} reached the wrong client`,
      tally.lostReplies > 0 &&
        `${counted(tally.lostReplies, "call")} that works alone got no reply`,
    ].filter(Boolean);
    const together = `${clients} clients made ${counted(tally.calls, "call")} at once with equal request ids`;
    if (faults.length > 0) return fail(`${together}: ${faults.join(", and ")}.`, { ...tally }, FIX);
    // A few cuts may be chance. Any other failure leaves a reply unseen that might have been another's.
    const spoiler = failures.find(
      ({ kind }, index) => kind !== "stream-cut" || index >= tally.calls / 4,
    );
    if (spoiler !== undefined) return couldNotProbe(subject, spoiler);
    const compared = [echo && "reply", progressEvents > 0 && "progress event"]
      .filter(Boolean)
      .join(" and ");
    if (compared === "") return notTested("The slow tool reported no progress.", NAME_A_TOOL);
    return pass(`${together}, and each ${compared} reached its own.`, { ...tally });
  });

/** Whether one client's stream carries the reply to another's ping, which needs no tool to see. */
async function overhears(subject: Subject, way: Way): Promise<boolean> {
  if (!subject.isHttp || !way.hasSession) return false;
  const [{ value: listener }, { value: speaker }] = await Promise.all([
    openListener(subject, way),
    subject.visit(way, { timeoutMs: PING_MS }),
  ]);
  if (listener === undefined || speaker === undefined) return false;
  const { id } = await untilRouted(() => ping(speaker));
  const heard = new RegExp(`"id": ?${id}\\b`);
  return subject.lab.until(
    OVERHEARD_MS,
    () => listener.notices["unknown-id"] && heard.test(listener.stream?.text ?? ""),
  );
}

/** These clients count their ids from the same start, so each round's ids are equal. */
async function callTogether(
  subject: Subject,
  visitors: Visitor[],
  firstMark: string,
): Promise<{ tally: Tally; failures: Failure[]; progressEvents: number }> {
  const { echo, slow } = subject.tools;
  const speakers = new Map<string, Visitor | undefined>([[firstMark, undefined]]);
  const tally = { calls: 0, crossedReplies: 0, crossedProgress: 0, lostReplies: 0 };
  const failures: Failure[] = [];
  let progressEvents = 0;
  const owners = new Map<unknown, Visitor>();
  for (const visitor of visitors) {
    visitor.session.transport.listen?.();
    visitor.session.onNotification = (message) => {
      const owner = owners.get(valueAt(message, ["params", "progressToken"]));
      if (owner !== undefined && owner !== visitor) tally.crossedProgress++;
    };
  }
  const round = async (use: ToolUse, marks: string[] = []) => {
    const made = visitors.map(async (visitor, index) => {
      const mark = marks[index];
      if (mark) speakers.set(mark, visitor);
      const { call, progress } = await callTool(subject, visitor, mark ? saying(use, mark) : use, {
        onSent: (_, token) => void owners.set(token, visitor),
      });
      const reply = replyOf(call);
      tally.calls++;
      progressEvents += progress.length;
      const isOwn = mark === undefined || reply.includes(mark);
      // Without its own mark, it may be an earlier reply that a cache kept.
      const isCrossed = (isOwn ? marks : [...speakers.keys()]).some(
        (other) => speakers.get(other) !== visitor && reply.includes(other),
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
      visitors.map(() => randomUUID()),
    );
  }
  if (slow && tally.lostReplies === 0) await round(slow);
  return { tally, failures, progressEvents };
}
