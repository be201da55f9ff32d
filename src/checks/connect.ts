import { delimiter } from "node:path";
import { isModern } from "../mcp/protocol.ts";
import { diagnose, PASS_HEADERS } from "./advice/diagnosis.ts";
import {
  type Check,
  couldNotProbe,
  fail,
  gravest,
  type Judgement,
  notTested,
  pass,
  warn,
  wasTurnedAway,
} from "./check.ts";
import { omissions } from "./judges/offer.ts";
import type { Subject } from "./subject.ts";
import type { Way } from "./ways.ts";

/** What a desktop application passes on, having read no shell profile. */
const PLAIN_PATH = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"].join(delimiter);

export const check: Check = async (subject) => {
  const { failure, first, ways, broken } = subject.approach;
  if (ways.length === 0 && failure !== undefined) {
    if (failure.code !== "NO_ENDPOINT") return diagnose(subject, first, failure);
    return notTested(
      "The host answers, but its legacy SSE stream sent no endpoint event.",
      "The `buffering` check says why.",
    );
  }
  const redirect = first.notices.redirect;
  const reached = pass(
    `A client connects and shakes hands over ${ways.map(({ label }) => label).join(" and ")}.`,
  );
  const judgements = await Promise.all([
    ...broken.map((one) => diagnose(subject, one.probe, one.failure)),
    ...ways.flatMap((way) => [offer(subject, way), nameHeader(subject, way)]),
    redirect &&
      warn(
        `Every request is redirected, from ${redirect.example}.`,
        { fault: "redirect" },
        "Give clients the final URL. Not all of them follow a redirect.",
      ),
    ways[0] && plainPath(subject, ways[0]),
  ]);
  return gravest(judgements) ?? reached;
};

/** What every client does on arrival: read the greeting, and list the tools. */
function offer(subject: Subject, way: Way): Judgement | undefined {
  const { listFailure, capabilities, label } = way;
  const missing = omissions(way);
  if (missing.length > 0) {
    return fail(
      `Over ${label}, ${subject.lab.secrets.excerpt(missing.join("; "))}.`,
      { fault: "malformed" },
      "Send what the specification requires. The official clients refuse a result without it.",
    );
  }
  if (listFailure === undefined || capabilities?.tools === undefined) return undefined;
  if (wasTurnedAway(listFailure)) return couldNotProbe(subject, listFailure);
  return fail(
    `Over ${label}, the server offers tools but cannot list them: ${subject.describe(listFailure)}.`,
    { fault: "tools-list" },
    "Mend `tools/list`, which a client calls before any tool. Its last page must have no `nextCursor`.",
  );
}

/** Only some requests carry `Mcp-Name`. Asking for a prompt that does not exist is the harmless one. */
async function nameHeader(
  subject: Subject,
  { session, protocol }: Way,
): Promise<Judgement | undefined> {
  if (!subject.isHttp || !isModern(protocol)) return undefined;
  const { failure } = await session.ask({
    method: "prompts/get",
    params: { name: "mcp-soak-probe" },
  });
  if (failure?.code !== -32020) return undefined;
  return fail(
    `Mcp-Name does not reach the server: ${subject.describe(failure)}.`,
    { fault: "stripped-header" },
    PASS_HEADERS,
  );
}

async function plainPath(subject: Subject, way: Way): Promise<Judgement | undefined> {
  const { target } = subject.lab.plan;
  if (target.kind !== "stdio" || process.platform === "win32") return undefined;
  const { failure } = await subject.visit(way, {
    target: { ...target, env: { ...target.env, PATH: PLAIN_PATH } },
  });
  const fix =
    "Desktop clients do not get your shell's PATH. Give them absolute paths for the command and its interpreter, or set PATH in their configuration.";
  return (
    failure &&
    warn(
      `The command starts only with your full PATH: ${subject.describe(failure)}.`,
      { fault: "path" },
      fix,
    )
  );
}
