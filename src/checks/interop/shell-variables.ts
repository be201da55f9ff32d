import { isPassedOnBySdks } from "../../clients/environment.ts";
import type { CheckContext } from "../harness/context.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import type { Breakage } from "./breakage.ts";
import { type Errand, visit } from "./visit.ts";

/** Finding each takes half a dozen starts of the server. */
const MAX_NAMED = 3;

/** Whether a stdio server works without the rest of our environment, and if not, what it needs. */
export async function neededVariables(
  context: CheckContext,
  variant: ProtocolVariant,
  errand: Errand,
): Promise<Breakage | undefined> {
  const { target } = context.harness.plan;
  if (target.kind !== "stdio") return undefined;
  const others = Object.keys(process.env).filter((name) => !isPassedOnBySdks(name));
  const stopWith = async (kept: string[]) => {
    // A variable that is undefined is not passed on.
    const dropped = others.filter((name) => !kept.includes(name)).map((name) => [name, undefined]);
    const env = { ...Object.fromEntries(dropped), ...target.env };
    return (await visit(context, variant, { ...errand, target: { ...target, env } })).stop;
  };
  const bare = await stopWith([]);
  if (bare === undefined || (await stopWith(others))) return undefined;

  const needed: string[] = [];
  let suspects = bare.failure.kind === "timeout" ? [] : others;
  while (suspects.length > 0 && needed.length < MAX_NAMED) {
    // The shortest run of suspects with which it works ends in one that it needs.
    let [tooFew, enough] = [0, suspects.length];
    while (enough - tooFew > 1) {
      const middle = (tooFew + enough) >> 1;
      if (await stopWith([...needed, ...suspects.slice(0, middle)])) tooFew = middle;
      else enough = middle;
    }
    needed.push(...suspects.slice(enough - 1, enough));
    suspects = (await stopWith(needed)) ? suspects.slice(0, enough - 1) : [];
  }
  // One failure may be chance.
  if ((await stopWith([])) === undefined) return undefined;
  const what = context.harness.secrets.excerpt(needed.sort().join(" and ")) || "a variable";
  return {
    fault: "environment",
    clients: ["typescript-sdk", "python-sdk"],
    words: `The server needs ${what} from your shell, which clients do not pass on. Without it ${bare.step} fails (${context.describe(bare.failure)}).`,
    fix: "Set it under `env` in each client's configuration. To check the server as it then runs, check that configuration, or a scenario with it under `target.env`.",
  };
}
