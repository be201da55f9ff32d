import { delimiter } from "node:path";
import type { Failure } from "../core/failure.ts";
import { adviceFor } from "../mcp/advice.ts";
import { HEADER_MISMATCH, isModern } from "../mcp/protocol.ts";
import { challengeIn, diagnose, PASS_HEADERS } from "./advice/diagnosis.ts";
import type { Check, CheckContext } from "./harness/context.ts";
import {
  couldNotProbe,
  fail,
  gravest,
  type Judgement,
  notTested,
  pass,
  seeFinding,
  warn,
  wasTurnedAway,
} from "./harness/judgement.ts";
import type { ProtocolVariant } from "./harness/variants.ts";
import { omissions } from "./judges/offer.ts";
import { judgeStart } from "./judges/start.ts";
import { withoutCredentials } from "./probes/credentials.ts";
import { misframedIn } from "./probes/misframed.ts";
import { lossyRedirect } from "./probes/redirect.ts";

/** What a desktop application passes on, having read no shell profile. */
const PLAIN_PATH = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"].join(delimiter);

export const check: Check = async (context) => {
  const { failure, first, variants, broken } = context.detection;
  if (variants.length === 0 && failure !== undefined) {
    if (failure.code === "NO_ENDPOINT")
      return seeFinding("buffering", "The legacy SSE stream sent no endpoint event.");
    if (misframedIn(context.harness, first))
      return seeFinding("framing", "The answer to the handshake could not be read.");
    const { target } = first;
    if (failure.status === 401 && target.kind === "http" && !withoutCredentials(target))
      return notTested(
        `The server asks for credentials, and none were given.${challengeIn(context, failure)}`,
        adviceFor(failure, target),
      );
    return (await needsOurShell(context, failure)) ?? diagnose(context, first, failure);
  }
  // A redirect that clients do not follow is for `interop` to report.
  const isLeft =
    (context.harness.plan.only?.includes("interop") ?? true) && (await lossyRedirect(context));
  const redirect = isLeft ? undefined : first.notices.redirect;
  const reached = pass(
    `A client can connect over ${variants.map(({ label }) => label).join(" and ")}.`,
  );
  const judgements = await Promise.all([
    ...broken.map((one) => diagnose(context, one.probe, one.failure)),
    ...variants.flatMap((variant) => [offer(context, variant), nameHeader(context, variant)]),
    redirect &&
      warn(
        `Every request is redirected, from ${redirect.example}.`,
        { fault: "redirect" },
        "Give clients the final URL. Not all of them follow a redirect.",
      ),
    judgeStart(context.detection.startMs),
    variants[0] && plainPath(context, variants[0]),
  ]);
  return gravest(judgements) ?? reached;
};

/** What every client does on arrival: read the greeting, and list the tools. */
function offer(context: CheckContext, variant: ProtocolVariant): Judgement | undefined {
  const { listFailure, capabilities, label } = variant;
  const missing = omissions(variant);
  if (missing.length > 0) {
    return fail(
      `Over ${label}, ${context.harness.secrets.excerpt(missing.join("; "))}.`,
      { fault: "malformed" },
      "Send what the specification requires. The official clients refuse a result without it.",
    );
  }
  if (listFailure === undefined || capabilities?.tools === undefined) return undefined;
  if (wasTurnedAway(listFailure)) return couldNotProbe(context, listFailure);
  return fail(
    `Over ${label}, the server offers tools but cannot list them: ${context.describe(listFailure)}.`,
    { fault: "tools-list" },
    "Mend `tools/list`, which a client calls before any tool. Its last page must have no `nextCursor`.",
  );
}

/** Only some requests carry `Mcp-Name`. Asking for a prompt that does not exist is the harmless one. */
async function nameHeader(
  context: CheckContext,
  { session, protocol }: ProtocolVariant,
): Promise<Judgement | undefined> {
  if (!context.isHttp || !isModern(protocol)) return undefined;
  const { failure } = await session.ask({
    method: "prompts/get",
    params: { name: "mcp-soak-probe" },
  });
  if (failure?.code !== HEADER_MISMATCH) return undefined;
  return fail(
    `Mcp-Name does not reach the server: ${context.describe(failure)}.`,
    { fault: "stripped-header" },
    PASS_HEADERS,
  );
}

async function plainPath(
  context: CheckContext,
  variant: ProtocolVariant,
): Promise<Judgement | undefined> {
  const { target } = context.harness.plan;
  if (target.kind !== "stdio" || process.platform === "win32") return undefined;
  const { failure } = await context.connect(variant, {
    target: { ...target, env: { ...target.env, PATH: PLAIN_PATH } },
  });
  const fix =
    "Desktop clients do not get your shell's PATH. Give them absolute paths for the command and its interpreter, or set PATH in their configuration.";
  return (
    failure &&
    warn(
      `The command starts only with your full PATH: ${context.describe(failure)}.`,
      { fault: "path" },
      fix,
    )
  );
}

/** A server from a client's config gets only what that client passes on, which may be why it failed. */
async function needsOurShell(
  context: CheckContext,
  failure: Failure,
): Promise<Judgement | undefined> {
  const { target } = context.harness.plan;
  if (target.kind !== "stdio" || !target.withheld?.length) return undefined;
  const given = Object.entries(target.env ?? {}).filter(([, value]) => value !== undefined);
  const { detector } = await context.probe({
    target: { ...target, env: Object.fromEntries(given) },
  });
  if ((await detector.detect()).failure !== undefined) return undefined;
  return fail(
    `The server starts only with a variable from your shell, which its client would not pass on: ${context.describe(failure)}.`,
    { fault: "environment" },
    "Set it under `env` in the server's entry. `mcp-soak check --only interop -- COMMAND` finds its name.",
  );
}
