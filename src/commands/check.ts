import { CHECK_IDS, CHECKS, type CheckId } from "../checks/all.ts";
import { notTested } from "../checks/check.ts";
import { Lab } from "../checks/lab.ts";
import { type CheckOptions, type CheckPlan, toCheckPlan } from "../checks/plan.ts";
import { Subject } from "../checks/subject.ts";
import { type Finding, verdictOf } from "../core/finding.ts";
import { VERSION } from "../core/version.ts";
import { unlessAborted } from "../core/waiting.ts";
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
  const lab = new Lab(plan);
  const found = new Map<CheckId, Finding>();
  const asked = (id: CheckId) => plan.only?.includes(id) ?? true;
  let ids = CHECK_IDS.filter(asked);
  let subject: Subject | undefined;

  const runAll = async () => {
    const met = await Subject.meet(lab);
    subject = met;
    // Whatever was asked for, the reason that nothing could be tested is shown.
    const reason = met.failure?.code === "NO_ENDPOINT" ? "buffering" : "connect";
    if (met.ways.length === 0) ids = CHECK_IDS.filter((id) => asked(id) || id === reason);
    const running = new Map<CheckId, Promise<void>>();
    met.after = (isAwaited) => Promise.all(ids.filter(isAwaited).map((id) => running.get(id)));
    const runOne = async (id: CheckId) => {
      const finding = { id, ...(await (await CHECKS[id]()).check(met)) };
      if (signal?.aborted) return;
      found.set(id, finding);
      onProgress?.({ kind: "finding", finding });
    };
    for (const id of ids) running.set(id, runOne(id));
    await Promise.all(running.values());
  };
  onProgress?.({ kind: "checking", address, holdMs: plan.holdMs });
  await unlessAborted(signal, runAll()).finally(() => lab.close());

  const complete = found.size === ids.length;
  const findings = ids.map(
    (id) => found.get(id) ?? { id, ...notTested("The check was interrupted.") },
  );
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
        (subject?.failure?.code === "NO_ENDPOINT" ? "legacy-sse" : undefined),
      protocolVersion: way?.version,
      otherProtocolVersion: other?.version,
      server: way && serverName(way, lab.secrets),
    },
    holdMs: plan.holdMs,
  };
}
