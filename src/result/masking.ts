import { hash } from "node:crypto";
import { basename } from "node:path";
import type { JsonObject } from "../core/json.ts";
import type { Target } from "../mcp/target.ts";
import type { DataTable, Plan, Step } from "../scenario/plan.ts";
import { maskCommand } from "../secrets/commands.ts";
import { MASK } from "../secrets/credentials.ts";
import { maskCredentials } from "../secrets/in-json.ts";
import { Secrets } from "../secrets/secrets.ts";
import { maskUrl } from "../secrets/urls.ts";
import type { SavedPlan } from "./schema.ts";

const maskValues = (map: object | undefined): JsonObject | undefined =>
  map && Object.fromEntries(Object.entries(map).map(([name, value]) => [name, value && MASK]));

/** What came from a variable or a data file is hidden even if it reads like a word. */
function withoutInserted(text: string, { filledIn = [] }: Target): string {
  const inserted = new Secrets();
  for (const [name, value] of filledIn) inserted.hold(name, value);
  return inserted.scrub(text);
}

export function addressOf(target: Target): string {
  if (target.kind === "module") return basename(withoutInserted(target.module, target));
  if (target.kind === "stdio")
    return withoutInserted(maskCommand(target.command).join(" "), target);
  const url = new URL(target.url);
  return maskUrl(Object.assign(url, { pathname: withoutInserted(url.pathname, target) }));
}

function maskTarget(target: Target): SavedPlan["target"] {
  // A saved target is written as a scenario's is, with no tag.
  const unsaved = {
    kind: undefined,
    filledIn: undefined,
    perClient: undefined,
    withheld: undefined,
  };
  const mask = (text: string) =>
    text.includes("-----BEGIN") ? MASK : withoutInserted(text, target);
  if (target.kind === "stdio")
    return {
      ...target,
      ...unsaved,
      command: maskCommand(target.command).map(mask),
      env: maskValues(target.env),
      cwd: target.cwd && mask(target.cwd),
    };
  if (target.kind === "module")
    return {
      ...target,
      ...unsaved,
      module: mask(target.module),
      options: maskValues(target.options),
    };
  return {
    ...target,
    ...unsaved,
    url: addressOf(target),
    proxy: target.proxy && maskUrl(target.proxy),
    headers: maskValues(target.headers),
    freshHeaders: undefined,
    auth: maskValues(target.auth && { ...target.auth, kind: undefined }),
    cacert: target.cacert && mask(target.cacert),
    cert: target.cert && mask(target.cert),
    key: target.key && mask(target.key),
  };
}

function maskStep(step: Step): unknown {
  if ("parallel" in step) return { parallel: step.parallel.map(maskStep) };
  return "params" in step
    ? { ...step, params: maskCredentials(step.params), expect: maskCredentials(step.expect) }
    : step;
}

/** 64 bits tell two files apart. */
const DIGEST_CHARS = 16;
const outlines = new WeakMap<DataTable, SavedPlan["data"][string]>();

/** Enough to tell that data has changed. Worked out once, since a soak saves every few seconds. */
function outlineOf(table: DataTable) {
  const { file, lines, order, columns, hasCredentials } = table;
  const outline = outlines.get(table) ?? {
    file: basename(file),
    rows: lines.length,
    order,
    digest: hasCredentials
      ? undefined
      : hash("sha256", JSON.stringify(columns)).slice(0, DIGEST_CHARS),
  };
  outlines.set(table, outline);
  return outline;
}

/** The plan as a result keeps it: templates unexpanded, no rows of data, and no secrets. */
export function maskPlan({
  target,
  load,
  flows,
  data,
  thresholds,
  defaults,
  isSoak,
}: Plan): SavedPlan {
  const saved = {
    target: maskTarget(target),
    load,
    flows: flows.map((flow) => ({
      ...flow,
      target: flow.target && maskTarget(flow.target),
      steps: flow.steps.map(maskStep),
    })),
    data: Object.fromEntries(Object.entries(data).map(([name, table]) => [name, outlineOf(table)])),
    isSoak: isSoak || undefined,
    thresholds,
    defaults,
  };
  return JSON.parse(JSON.stringify(saved));
}
