import { MASK } from "../core/secrets.ts";
import { maskUrl } from "../core/urls.ts";
import type { Target } from "../mcp/target.ts";
import type { Plan } from "../scenario/plan.ts";
import type { SavedPlan } from "./schema.ts";

const maskCommand = (command: string[]): string[] =>
  command.map((word, index) => (index === 0 ? word : MASK));

export const addressOf = (target: Target): string =>
  "url" in target ? maskUrl(target.url) : maskCommand(target.command).join(" ");

function maskTarget(target: Target): SavedPlan["target"] {
  if ("command" in target) return { ...target, command: maskCommand(target.command) };
  return {
    ...target,
    url: maskUrl(target.url),
    proxy: target.proxy && maskUrl(target.proxy),
    headers: Object.fromEntries(Object.keys(target.headers).map((name) => [name, MASK])),
  };
}

export const maskPlan = ({ target, load, flows, thresholds }: Plan): SavedPlan =>
  JSON.parse(JSON.stringify({ target: maskTarget(target), load, flows, thresholds }));
