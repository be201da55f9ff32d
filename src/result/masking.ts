import { hash } from "node:crypto";
import { basename } from "node:path";
import type { JsonObject } from "../core/json.ts";
import { MASK, Secrets } from "../core/secrets.ts";
import { maskUrl } from "../core/urls.ts";
import type { Target } from "../mcp/target.ts";
import type { Plan, Table } from "../scenario/plan.ts";
import type { SavedPlan } from "./schema.ts";

const maskCommand = (command: string[]): string[] =>
  command.map((word, index) => (index === 0 ? word : MASK));

const maskValues = (map: object | undefined): JsonObject | undefined =>
  map && Object.fromEntries(Object.entries(map).map(([name, value]) => [name, value && MASK]));

export function addressOf(target: Target): string {
  if (!("url" in target))
    return "module" in target ? basename(target.module) : maskCommand(target.command).join(" ");
  // A path segment that came from a variable or a data file is hidden even if it reads like a word.
  const inserted = new Secrets();
  for (const [name, value] of target.hidden ?? []) inserted.hold(name, value);
  const url = new URL(target.url);
  return maskUrl(Object.assign(url, { pathname: inserted.scrub(url.pathname) }));
}

function maskTarget({ hidden, perClient: _, ...target }: Target): SavedPlan["target"] {
  if ("command" in target)
    return { ...target, command: maskCommand(target.command), env: maskValues(target.env) };
  if ("module" in target) return { ...target, options: maskValues(target.options) };
  const maskPem = (given: string | undefined) => (given?.includes("-----BEGIN") ? MASK : given);
  return {
    ...target,
    url: addressOf({ ...target, hidden }),
    proxy: target.proxy && maskUrl(target.proxy),
    headers: maskValues(target.headers),
    auth: maskValues(target.auth),
    cert: maskPem(target.cert),
    key: maskPem(target.key),
  };
}

const outlines = new WeakMap<Table, SavedPlan["data"][string]>();

/** Enough to tell that data has changed. Worked out once, since a soak saves every few seconds. */
function outlineOf(table: Table) {
  const { file, lines, order, columns } = table;
  const outline = outlines.get(table) ?? {
    file: basename(file),
    rows: lines.length,
    order,
    digest:
      order === "per-client" ? undefined : hash("sha256", JSON.stringify(columns)).slice(0, 16),
  };
  outlines.set(table, outline);
  return outline;
}

/** The plan as a result keeps it: templates unexpanded, no rows of data, and no secrets. */
export function maskPlan({ target, load, flows, data, thresholds, watch }: Plan): SavedPlan {
  const saved = {
    target: maskTarget(target),
    load,
    flows: flows.map((flow) => ({ ...flow, target: flow.target && maskTarget(flow.target) })),
    data: Object.fromEntries(Object.entries(data).map(([name, table]) => [name, outlineOf(table)])),
    isSoak: watch && true,
    thresholds,
  };
  return JSON.parse(JSON.stringify(saved));
}
