import { hasLogin } from "../auth/login-folder.ts";
import { Harness } from "../checks/harness/harness.ts";
import { findingOf, notTested } from "../checks/harness/judgement.ts";
import { type CheckOptions, type CheckPlan, toCheckPlan } from "../checks/harness/plan.ts";
import {
  askedIds,
  type CheckProgress,
  runChecks,
  waitsForHold,
} from "../checks/harness/run-checks.ts";
import { type Finding, verdictOf } from "../core/finding.ts";
import { formatMs } from "../core/units.ts";
import { VERSION } from "../core/version.ts";
import { unlessAborted, within } from "../core/waiting.ts";
import { serverName } from "../mcp/handshake.ts";
import type { Target } from "../mcp/target.ts";
import { addressOf } from "../result/masking.ts";
import { type CheckResult, SCHEMA_VERSION } from "../result/schema.ts";
import { type Controls, guarded } from "./progress.ts";
import { savedLogins } from "./saved-logins.ts";

/** Two holds with their proofs, a few calls that time out in a row, and a minute for all that is quick. */
const OVERALL = { holds: 4, timeouts: 5, restMs: 60e3 };
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Each wait has its own limit, but a server that is slow at every step could add them up to hours. */
const overallLimitMs = ({ holdMs, timeoutMs }: CheckPlan): number =>
  Math.min(
    OVERALL.restMs + OVERALL.holds * holdMs + OVERALL.timeouts * timeoutMs,
    LONGEST_TIMER_MS,
  );

/** Finds what the path to a server does to streams and sessions. */
export async function check(options: CheckOptions, controls: Controls = {}): Promise<CheckResult> {
  return guarded(controls, (safe) => checkPlan(toCheckPlan(options), safe));
}

export async function checkPlan(
  given: CheckPlan,
  { signal, onProgress }: Controls,
): Promise<CheckResult> {
  const plan = {
    ...given,
    target: asItsClientStartsIt(await savedLogins(onProgress).forTarget(given.target)),
  };
  const { target, direct } = plan;
  if (direct && target.kind === "http" && target.auth?.kind === "login" && !hasLogin(direct))
    onProgress?.({ kind: "done", text: "--direct has no login of its own, and gets no token." });
  const startedAt = new Date().toISOString();
  const startMs = performance.now();
  const address = addressOf(plan.target);
  const limitMs = overallLimitMs(plan);
  const harness = new Harness(plan);
  const state: CheckProgress = { ids: askedIds(plan), found: new Map() };
  const holdMs = (await waitsForHold(state.ids)) ? plan.holdMs : undefined;
  onProgress?.({ kind: "checking", address, holdMs });
  const running = runChecks(harness, state, (finding) =>
    onProgress?.({ kind: "finding", finding }),
  );
  await within(limitMs, unlessAborted(signal, running)).finally(() => harness.close());

  const { context, ids, found } = state;
  const complete = found.size === ids.length;
  const unfinished = signal?.aborted
    ? notTested("The check was interrupted.")
    : notTested(`The server kept the check waiting for over ${formatMs(limitMs)}.`);
  const findings = ids.map((id) => found.get(id) ?? findingOf(id, unfinished));
  const [variant, other] = context?.variants ?? [];
  const isNeeded = ({ id }: Finding) => plan.only !== undefined || id === "buffering";
  return {
    schemaVersion: SCHEMA_VERSION,
    kind: "check",
    verdict: verdictOf(findings, complete, isNeeded),
    complete,
    findings,
    notes: context?.isBuiltIn
      ? [
          "This is the built-in server, so its own tools were used and the findings describe the path to it.",
        ]
      : [],
    toolVersion: VERSION,
    startedAt,
    durationMs: Math.round(performance.now() - startMs),
    target: {
      address,
      transport:
        variant?.protocol.transport ??
        (context?.detection.failure?.code === "NO_ENDPOINT" ? "legacy-sse" : undefined),
      protocolVersion: variant?.version,
      otherProtocolVersion: other?.version,
      server: variant && serverName(variant, harness.secrets),
    },
    holdMs: plan.holdMs,
  };
}

function asItsClientStartsIt(target: Target): Target {
  if (target.kind !== "stdio" || target.withheld === undefined) return target;
  const without = Object.fromEntries(target.withheld.map((name) => [name, undefined]));
  return { ...target, env: { ...without, ...target.env } };
}
