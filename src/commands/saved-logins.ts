import { credentialNames } from "../auth/given-credentials.ts";
import { hasLogin, loginServer } from "../auth/login-folder.ts";
import type { Target } from "../mcp/target.ts";
import { addressOf } from "../result/masking.ts";
import type { Plan } from "../scenario/plan.ts";
import type { Controls } from "./progress.ts";

/** Gives the targets of one job their saved logins, and says so once for each server. */
export function savedLogins(onProgress: Controls["onProgress"]) {
  const told = new Set<string>();
  const tell = (url: string, text: string) => {
    if (!told.has(loginServer(url))) onProgress?.({ kind: "done", text });
    told.add(loginServer(url));
  };

  async function withOwnLogin(target: Target): Promise<Target> {
    if (target.kind !== "http" || target.auth?.kind === "login" || !hasLogin(target.url))
      return target;
    const names = credentialNames(target);
    const login = names.includes("authorization")
      ? undefined
      : await (await import("../auth/login-file.ts")).readLogin(target.url);
    const what = `the saved login for ${addressOf(target)}`;
    const own = names.find((name) => !login?.usedBeside.includes(name));
    if (login === undefined || own !== undefined) {
      tell(target.url, `Not using ${what}, since you gave credentials (${own}).`);
      return target;
    }
    tell(target.url, `Using ${what}.`);
    const { loggedInAt, refreshToken, expiresAt } = login;
    const endsAt = refreshToken === undefined ? expiresAt : undefined;
    return { ...target, auth: { kind: "login", loggedInAt, endsAt } };
  }

  async function forTarget(target: Target): Promise<Target> {
    if (target.perClient === undefined) return withOwnLogin(target);
    const perClient = [];
    for (const one of target.perClient) perClient.push(await withOwnLogin(one));
    return { ...(await withOwnLogin(target)), perClient };
  }

  async function forPlan(plan: Plan): Promise<Plan> {
    // Flows share their clients where they share the very same target.
    const changed = new Map<Target | undefined, Target>();
    for (const target of new Set([plan.target, ...plan.flows.map((flow) => flow.target)]))
      if (target) changed.set(target, await forTarget(target));
    const flows = plan.flows.map((flow) => ({ ...flow, target: changed.get(flow.target) }));
    return { ...plan, target: changed.get(plan.target) as Target, flows };
  }

  return { forTarget, forPlan };
}
