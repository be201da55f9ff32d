import type { HttpTarget } from "../http/target.ts";
import { isModern } from "../mcp/protocol.ts";
import { headerParamsOf } from "../mcp/tools.ts";
import { abilitiesOf } from "../transport/all.ts";
import { reproduction } from "./advice/curl.ts";
import type { Check, CheckContext } from "./harness/context.ts";
import {
  fail,
  gravest,
  HTTP_ONLY,
  inEveryVariant,
  type Judgement,
  notTested,
  pass,
  THROTTLED,
  UNREACHED,
  warn,
} from "./harness/judgement.ts";
import type { ProtocolVariant } from "./harness/variants.ts";
import { corsProblems } from "./judges/access.ts";
import { withoutCredentials } from "./probes/credentials.ts";

/** Browsers send these without asking, or set them themselves. */
const ALWAYS_ALLOWED = /^(accept(-\w+)?|origin|host|cookie|user-agent)$/;
/** A name that is reserved, so no server can have reason to allow it. */
const FOREIGN_ORIGIN = "https://mcp-soak.invalid";

export const check: Check = async (context) => {
  const { harness, variants } = context;
  const { target, origin, only } = harness.plan;
  if (target.kind !== "http") return HTTP_ONLY;
  if (variants[0] === undefined) return UNREACHED;
  const foreign = await foreignOrigin(context, target, variants[0]);
  if (origin !== undefined) {
    const own = await inEveryVariant(context, (variant) =>
      fromPage(context, target, variant, origin),
    );
    return gravest([own, foreign]) ?? own;
  }
  if (foreign && only) return foreign;
  return notTested(`No browser origin was given.${foreign ? ` ${foreign.summary}` : ""}`, [
    "Give one with --origin, if web pages will call this server.",
    foreign?.fix[0],
  ]);
};

/** The first request of a client on a page from `origin`, and whether that client got a session. */
async function handshakeFrom(
  context: CheckContext,
  target: HttpTarget,
  { protocol }: ProtocolVariant,
  origin: string,
) {
  const probe = await context.probe({ target, headers: { origin } });
  const { failure } = await probe.detector.open(protocol.transport, protocol.version);
  await probe.detector.close();
  return { probe, failure, exchange: probe.recordings[0] };
}

/** A stranger's page has no credentials, so only a server that needs none is open to it. */
async function foreignOrigin(context: CheckContext, target: HttpTarget, variant: ProtocolVariant) {
  const anonymous = withoutCredentials(target) ?? target;
  const { probe, failure, exchange } = await handshakeFrom(
    context,
    anonymous,
    variant,
    FOREIGN_ORIGIN,
  );
  if (failure !== undefined) return undefined;
  return warn(
    "A request from a foreign Origin is served, where the specification asks for 403.",
    { fault: "foreign-origin" },
    [
      "Refuse origins that you do not know. Otherwise any web page can use a server on a private address, by DNS rebinding.",
      reproduction(context.harness, probe, exchange),
    ],
  );
}

const hasSessionId = ({ hasSession, protocol }: ProtocolVariant): boolean =>
  hasSession && abilitiesOf(protocol).hasReplyStreams;

/** The headers that a page's client sends in this variant, for any of the tools. */
function headersFor(target: HttpTarget, variant: ProtocolVariant): string[] {
  const { protocol, tools = [] } = variant;
  const mirrored = tools.flatMap(headerParamsOf).map(({ name }) => `mcp-param-${name}`);
  return [
    ...["content-type", "mcp-protocol-version"],
    ...(isModern(protocol) ? ["mcp-method", "mcp-name", ...mirrored] : []),
    ...(hasSessionId(variant) ? ["mcp-session-id"] : []),
    ...Object.keys(target.headers),
    ...(target.auth ? ["authorization"] : []),
  ];
}

const toAllow = (names: string[]): string[] =>
  [...new Set(names.map((name) => name.toLowerCase()))]
    .filter((name) => !ALWAYS_ALLOWED.test(name))
    .sort();

async function fromPage(
  context: CheckContext,
  target: HttpTarget,
  variant: ProtocolVariant,
  origin: string,
): Promise<Judgement> {
  const { harness, variants } = context;
  const needs = {
    origin,
    requestHeaders: toAllow(headersFor(target, variant)),
    methods: hasSessionId(variant) ? ["DELETE"] : [],
    exposedHeaders: hasSessionId(variant) ? ["mcp-session-id"] : [],
  };
  // A preflight carries no credentials.
  const browser = await harness.probe({ target: { ...target, headers: {}, auth: undefined } });
  const headers = [
    ...["origin", origin, "access-control-request-method", needs.methods[0] ?? "POST"],
    ...["access-control-request-headers", needs.requestHeaders.join(",")],
  ];
  const preflight = await harness.fetch(browser, { method: "OPTIONS", headers });
  const { exchange: actual = preflight } = await handshakeFrom(context, target, variant, origin);
  const anonymous = withoutCredentials(target);
  const stranger = anonymous && (await handshakeFrom(context, anonymous, variant, origin)).exchange;
  if (preflight.status === 429 || actual.status === 429) return THROTTLED;

  const problems = corsProblems(
    needs,
    preflight,
    actual,
    stranger?.status === 401 ? stranger : undefined,
  );
  if (problems.length === 0)
    return pass(`A page on ${origin} may call the server and read the replies.`);
  // One set of headers has to serve every era.
  const allowed = toAllow([...variants.flatMap((one) => headersFor(target, one)), "last-event-id"]);
  const fix = {
    text: "Answer OPTIONS without credentials, and send these with every response, a 401 too:",
    code: [
      `Access-Control-Allow-Origin: ${origin}`,
      "Access-Control-Allow-Methods: GET, POST, DELETE",
      `Access-Control-Allow-Headers: ${allowed.join(", ")}`,
      "Access-Control-Expose-Headers: mcp-session-id, www-authenticate",
    ],
  };
  return fail(`A page on ${origin} cannot use the server: ${problems.join("; ")}.`, { problems }, [
    fix,
    reproduction(harness, browser, preflight),
  ]);
}
