import { valueAt } from "../core/json.ts";
import { withPreflight } from "../load/preflight.ts";
import { serverName } from "../mcp/handshake.ts";
import { listAll } from "../mcp/lists.ts";
import { secretsOf } from "../mcp/target.ts";
import { type Offer, starter } from "../scenario/draft/starter.ts";
import { LISTS } from "../scenario/flow-schema.ts";
import type { Plan } from "../scenario/plan.ts";
import type { Scenario } from "../scenario/scenario.ts";
import { planOf } from "./plan.ts";
import type { Controls } from "./progress.ts";
import { savedLogins } from "./saved-logins.ts";

export interface Starter {
  server: string | undefined;
  /** What the server lists, by kind. `required` names the arguments that a tool needs. */
  offered: Record<string, { name: string; description: string; required: string[] }[]>;
  /** The text of a scenario file. */
  scenario: string;
  /** The environment variables that it reads in place of secrets. */
  variables: string[];
}

/** Lists what a server offers, and drafts a scenario for it. It writes no file and calls no tool. */
export async function init(
  target: NonNullable<Scenario["target"]>,
  controls: Controls = {},
): Promise<Starter> {
  return initPlan(await planOf({ target }), controls);
}

export async function initPlan(
  { target, load }: Plan,
  { signal, onProgress }: Controls,
): Promise<Starter> {
  const secrets = secretsOf(target);
  const options = {
    timeoutMs: load.timeoutMs,
    maxMessageBytes: load.maxMessageBytes,
    secrets,
    notify() {},
  };
  const loggedIn = await savedLogins(onProgress).forTarget(target);
  return withPreflight(loggedIn, options, signal, async ({ contact, refusal }) => {
    const offer: Offer = {};
    for (const kind of ["tools", "prompts", "resources", "templates"] as const) {
      const isAdvertised =
        valueAt(contact.capabilities, [kind === "templates" ? "resources" : kind]) !== undefined;
      if (!isAdvertised && kind !== "tools") continue;
      const { value, failure } = await listAll(contact.session, LISTS[kind]);
      // Many a server lacks one of the other lists, and says so with any error.
      const isNeeded = kind === "tools" && isAdvertised;
      if (value !== undefined) offer[kind] = value;
      else if (isNeeded || failure.kind !== "rpc-error")
        throw refusal(`Cannot list the ${kind} of`, failure);
    }
    const words = (value: unknown) => secrets.excerpt(typeof value === "string" ? value : "");
    const offered = Object.entries(offer).map(([kind, items]) => [
      kind,
      items.map(({ name, description, inputSchema }) => ({
        name: words(name),
        description: words(description),
        required: [valueAt(inputSchema, ["required"]) ?? []].flat().map(words),
      })),
    ]);
    const { text, variables } = starter(target, offer, secrets);
    return {
      server: serverName(contact, secrets),
      offered: Object.fromEntries(offered),
      scenario: text,
      variables,
    };
  });
}
