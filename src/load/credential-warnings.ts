import { expiryOf } from "../auth/tokens.ts";
import { counted, formatMs } from "../core/units.ts";
import { type Plan, targetsOf } from "../scenario/plan.ts";

const expiry = (leftMs: number): string =>
  leftMs > 0 ? `expires in ${formatMs(leftMs)}, before the run ends` : "has expired";

/** What will go wrong with the credentials of a plan that is in use for this long. */
export function credentialWarnings(plan: Plan, usedForMs: number): string[] {
  const { clients } = plan.load;
  return targetsOf(plan).flatMap((target) => {
    const variants = target.perClient ?? [target];
    const words = variants
      .flatMap((one) => (one.kind === "http" ? Object.values(one.headers) : []))
      .flatMap((value) => value.split(" "));
    const leftMs = words.reduce(
      (least, word) => Math.min(least, (expiryOf(word) ?? Infinity) - Date.now()),
      Infinity,
    );
    const auth = target.kind === "http" ? target.auth : undefined;
    const loginLeftMs = ((auth?.kind === "login" && auth.endsAt) || Infinity) - Date.now();
    return [
      leftMs < usedForMs &&
        `The token ${expiry(leftMs)}. Use \`mcp-soak login\`, --token-command or OAuth, which renew it.`,
      loginLeftMs < usedForMs && `The saved login cannot be renewed, and ${expiry(loginLeftMs)}.`,
      target.perClient &&
        variants.length < clients &&
        `${counted(clients, "client")} share ${counted(variants.length, "row")} of credentials.`,
    ].filter((one) => typeof one === "string");
  });
}
