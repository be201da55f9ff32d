// One fault gives one finding, so what another check has reported is left to it.
import type { CheckId } from "../harness/ids.ts";
import { type Judgement, seeFinding } from "../harness/judgement.ts";
import { type Breakage, judged } from "./breakage.ts";
import type { Stop } from "./visit.ts";

type Others = ReadonlyMap<CheckId, Judgement>;

const ARRIVAL = new Set<unknown>(["initialize", "server/discover", "tools/list"]);

function hasFailed(others: Others, id: CheckId, ...faults: unknown[]): boolean {
  const { status, evidence } = others.get(id) ?? {};
  return status === "fail" && (faults.length === 0 || faults.includes(evidence?.fault));
}

export const leftTo = (id: CheckId | undefined): Judgement | undefined =>
  id && seeFinding(id, "Another fault kept this from being tested in full.");

export const unlessFoundBy = (others: Others, breakage: Breakage): Judgement =>
  leftTo(finderOf(breakage, others)) ?? judged(breakage);

function finderOf({ method, fault }: Breakage, others: Others): CheckId | undefined {
  if (ARRIVAL.has(method) && hasFailed(others, "connect", "malformed", "tools-list"))
    return "connect";
  if (fault === "envelope" && hasFailed(others, "framing", "not-json-rpc")) return "framing";
  return fault === "get-status" && hasFailed(others, "instances") ? "instances" : undefined;
}

/** The check whose fault explains why a visit stopped. */
export function culpritOf(stop: Stop | undefined, others: Others): CheckId | undefined {
  if (stop === undefined) return undefined;
  const { kind } = stop.failure;
  if (stop.step === "tools/list" && hasFailed(others, "connect", "tools-list")) return "connect";
  if (kind === "protocol" && hasFailed(others, "framing")) return "framing";
  return [...others].find(([, { causes }]) => causes?.includes(kind))?.[0];
}
