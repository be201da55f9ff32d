import { notTested } from "../checks/check.ts";
import { askedIds, type Examination, examine, waitsForHold } from "../checks/examine.ts";
import { Lab } from "../checks/lab.ts";
import { type CheckOptions, type CheckPlan, toCheckPlan } from "../checks/plan.ts";
import { type Finding, verdictOf } from "../core/finding.ts";
import { formatMs } from "../core/units.ts";
import { VERSION } from "../core/version.ts";
import { unlessAborted, within } from "../core/waiting.ts";
import { serverName } from "../mcp/handshake.ts";
import { addressOf } from "../result/masking.ts";
import { type CheckResult, SCHEMA_VERSION } from "../result/schema.ts";
import { type Controls, guarded } from "./progress.ts";

/** Finds what the path to a server does to streams and sessions. */
export async function check(options: CheckOptions, controls: Controls = {}): Promise<CheckResult> {
  return guarded(controls, (safe) => checkPlan(toCheckPlan(options), safe));
}

export async function checkPlan(
  plan: CheckPlan,
  { signal, onProgress }: Controls,
): Promise<CheckResult> {
  const startedAt = new Date().toISOString();
  const startMs = performance.now();
  const address = addressOf(plan.target);
  // Each wait has its own limit, but a server that is slow at every step could add them up to hours.
  const limitMs = Math.min(60e3 + 4 * plan.holdMs + 5 * plan.timeoutMs, 2 ** 31 - 1);
  const lab = new Lab(plan);
  const state: Examination = { ids: askedIds(plan), found: new Map() };
  const holdMs = (await waitsForHold(state.ids)) ? plan.holdMs : undefined;
  onProgress?.({ kind: "checking", address, holdMs });
  const examining = examine(lab, state, (finding) => onProgress?.({ kind: "finding", finding }));
  await within(limitMs, unlessAborted(signal, examining)).finally(() => lab.close());

  const { subject, ids, found } = state;
  const complete = found.size === ids.length;
  const unfinished = signal?.aborted
    ? notTested("The check was interrupted.")
    : notTested(`The server kept the check waiting for over ${formatMs(limitMs)}.`);
  const findings = ids.map((id) => found.get(id) ?? { id, ...unfinished });
  const [way, other] = subject?.ways ?? [];
  const isNeeded = ({ id }: Finding) => plan.only !== undefined || id === "buffering";
  return {
    schemaVersion: SCHEMA_VERSION,
    kind: "check",
    verdict: verdictOf(findings, complete, isNeeded),
    complete,
    findings,
    notes: subject?.isBuiltIn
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
        way?.protocol.transport ??
        (subject?.approach.failure?.code === "NO_ENDPOINT" ? "legacy-sse" : undefined),
      protocolVersion: way?.version,
      otherProtocolVersion: other?.version,
      server: way && serverName(way, lab.secrets),
    },
    holdMs: plan.holdMs,
  };
}
