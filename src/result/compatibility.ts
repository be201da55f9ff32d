// Who would have suffered: the run's calls, held against the limits of each named client.
import { z } from "zod";
import { profilesWith, settingFor } from "../clients/known.ts";
import { describeOverrun, LIMITS } from "../clients/limits.ts";
import { fateOf } from "../clients/recovery.ts";
import type { Finding } from "../core/finding.ts";
import { sum } from "../core/numbers.ts";
import { amount, count } from "../core/saved.ts";
import { counted, formatCount } from "../core/units.ts";
import { countFailures } from "../metrics/failures.ts";
import { Histogram } from "../metrics/histogram.ts";
import type { Measured } from "../metrics/observation.ts";
import { countCalls, type Snapshot } from "../metrics/snapshot.ts";
import type { Load } from "../scenario/plan.ts";

/** What a reader takes in. `compatibility` has the rest. */
const MAX_SENTENCES = 6;

const reasonSchema = z.object({
  limit: z.enum(LIMITS),
  value: amount,
  step: z.string().optional().describe("Absent for handshakes"),
  count,
  excused: count.describe("More, which passed it by less than our own delay"),
  setting: z.string().optional().describe("What lifts the limit in that client"),
});

export const compatibilitySchema = z.array(
  z.object({
    client: z.string(),
    affected: count.describe("Calls that would have failed or been cut there"),
    reasons: z.array(reasonSchema),
    unknown: z.array(z.enum(["start", "time", "size"])).describe("Limits that nobody has stated"),
    afterLostSession: z.enum(["broken", "recover", "unknown"]).optional(),
  }),
);
type Compatibility = z.infer<typeof compatibilitySchema>;

export function compatibilityOf(snapshot: Snapshot, load: Load): Compatibility | undefined {
  const { overruns, lostSessions } = snapshot;
  if (overruns === undefined) return undefined;
  return profilesWith(load.profiles).map((profile) => {
    const { name, startMs, totalMs, resultChars, resultTokens } = profile;
    const reasons = overruns
      .filter(({ client }) => client === name)
      .map(({ client, ...reason }) => ({ ...reason, setting: settingFor(client, reason.limit) }))
      .sort((a, b) => b.count - a.count);
    const limits = {
      start: startMs,
      time: totalMs,
      size: resultChars === undefined ? resultTokens : resultChars,
    };
    return {
      client: name,
      affected: sum(reasons.map((reason) => (reason.step === undefined ? 0 : reason.count))),
      reasons,
      unknown: (["start", "time", "size"] as const).filter((kind) => limits[kind] === undefined),
      ...(lostSessions.sessions > 0 && {
        afterLostSession: fateOf(profile, { isSessionLost: true }),
      }),
    };
  });
}

/** Never more than a warning, as nobody has said which clients matter. `--as` says so. */
export function clientLimits({ snapshot, calls }: Measured, load: Load): Finding | undefined {
  const rows = compatibilityOf(snapshot, load);
  if (rows === undefined || countCalls(calls) === 0) return undefined;
  const reasons = rows.flatMap(({ client, reasons }) => reasons.map((one) => ({ client, ...one })));
  const sure = reasons.filter((one) => one.count > 0);
  const named = (some: typeof reasons) => [...new Set(some.map(({ client }) => client))];
  const doubtful = named(reasons).filter((client) => !named(sure).includes(client));
  // A result that a played client cut was read whole.
  const unread =
    calls.ok + (calls.failures["too-large"]?.count ?? 0) - Histogram.of(calls.sizes ?? null).count;
  const givenUp = (calls.failures.timeout?.count ?? 0) + unread;

  const clientsBySentence = new Map<string, string[]>();
  for (const reason of sure.toSorted((a, b) => b.count - a.count)) {
    const start = sentenceStart(reason, snapshot);
    clientsBySentence.set(start, [...(clientsBySentence.get(start) ?? []), reason.client]);
  }
  const sentences = [...clientsBySentence].map(([start, names]) => `${start} ${names.join(", ")}.`);
  const unaffected = rows.filter(({ client }) => !named(reasons).includes(client));
  const unknown = unaffected.filter((row) =>
    sure.some(({ limit }) => row.unknown.includes(kindOf(limit))),
  );
  const summary = [
    ...sentences.slice(0, MAX_SENTENCES),
    sentences.length > MAX_SENTENCES &&
      `The JSON has ${sentences.length - MAX_SENTENCES} more under "compatibility".`,
    doubtful.length > 0 &&
      `A limit of ${doubtful.join(", ")} was exceeded, but a stall of our own may explain it.`,
    givenUp > 0 &&
      `We gave up on ${counted(givenUp, "call")}, which might have gone over other clients' limits too.`,
    unknown.length > 0 &&
      `No such limit is known for ${unknown.map(({ client }) => client).join(", ")}.`,
  ].filter(Boolean);
  const settings = new Set(
    sure.flatMap(({ client, setting }) => (setting ? `${setting} in ${client}` : [])),
  );
  return {
    id: "client-limits",
    status: summary.length > 0 ? "warn" : "pass",
    summary: summary.join(" ") || "No call went over a known limit of any client.",
    evidence: { clients: named(sure) },
    ...(settings.size > 0 && { fix: `Users can raise ${[...settings].join("; ")}.` }),
  };
}

type Reason = z.infer<typeof reasonSchema>;

const kindOf = (limit: Reason["limit"]) =>
  limit === "startMs" ? "start" : limit.endsWith("Ms") ? "time" : "size";

function sentenceStart(reason: Reason, { steps, handshakes }: Snapshot): string {
  const step = steps.find(({ name }) => name === reason.step);
  const all = step
    ? `${counted(countCalls(step), "call")} to ${step.name}`
    : counted(handshakes.ok + countFailures(handshakes.failures), "handshake");
  const fate = kindOf(reason.limit) === "size" ? "been cut" : "failed";
  const more =
    reason.excused > 0 ? ` (not counting ${formatCount(reason.excused)} that we delayed)` : "";
  return `${formatCount(reason.count)} of ${all} ${describeOverrun(reason)}${more} and would have ${fate} in`;
}
