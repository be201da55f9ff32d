import type { Failure } from "../core/failure.ts";
import type { HttpTarget } from "../http/target.ts";
import { untilRouted } from "../mcp/detect.ts";
import { ping } from "../mcp/listen.ts";
import { listTools } from "../mcp/lists.ts";
import { abilitiesOf } from "../transport/all.ts";
import { reproduction } from "./advice/curl.ts";
import type { Check, CheckContext } from "./harness/context.ts";
import {
  couldNotProbe,
  type Fix,
  fail,
  gravest,
  HTTP_ONLY,
  type Judgement,
  LIST_CHARS,
  notTested,
  pass,
  THROTTLED,
  UNREACHED,
  warn,
} from "./harness/judgement.ts";
import { exchangeOf, refusedIn } from "./harness/traffic.ts";
import type { ProtocolVariant } from "./harness/variants.ts";
import { withoutCredentials, withWrongCredentials } from "./probes/credentials.ts";
import { loginProblems } from "./probes/oauth-metadata.ts";

const EVERY_REQUEST =
  "Check the credentials on every request to the MCP endpoint. A session id is no credential.";
const CHALLENGE =
  'Answer 401 with `WWW-Authenticate: Bearer resource_metadata="URL"`. Clients log in, or renew a token, only on a 401.';

/** How far a client got with other credentials than the user's. `failure` is undefined if it listed the tools. */
interface Entry {
  failure: Failure | undefined;
  curl: Fix;
}

export const check: Check = async (context) => {
  const { harness, variants, detection } = context;
  const { target } = harness.plan;
  if (target.kind !== "http") return HTTP_ONLY;
  const stripped = withoutCredentials(target);
  const isLockedOut = variants.length === 0 && detection.failure?.status === 401;
  if (variants.length === 0 && !isLockedOut) return UNREACHED;
  const anonymous = stripped ?? target;

  const enter = (as: HttpTarget) =>
    Promise.all(
      (isLockedOut ? [undefined] : variants).map((variant) => entry(context, as, variant)),
    );
  const strangers = await enter(anonymous);
  const admitted = strangers.find(({ failure }) => failure === undefined);
  if (admitted && stripped === undefined)
    return notTested(
      "The server asks for no credentials, and none were given.",
      'If it should, give them, as in -H "Authorization: Bearer TOKEN".',
    );
  if (admitted)
    return fail("A client with no credentials can connect and list the tools.", { fault: "open" }, [
      EVERY_REQUEST,
      admitted.curl,
    ]);
  const judged = await Promise.all([
    ...strangers.map((one) => judgeChallenge(context, anonymous, one, stripped !== undefined)),
    ...(await enter(withWrongCredentials(target))).map((one) => judgeWrongToken(context, one)),
    ...(stripped ? variants : []).map((variant) =>
      sessionAsCredential(context, variant, anonymous),
    ),
  ]);
  return gravest(judged) ?? UNREACHED;
};

async function entry(
  context: CheckContext,
  target: HttpTarget,
  variant: ProtocolVariant | undefined,
): Promise<Entry> {
  const probe = await context.probe({ target });
  const { value, failure: atDoor } = await (variant
    ? probe.detector.open(variant.protocol.transport, variant.protocol.version)
    : probe.detector.detect());
  const listing = value && (await listTools(value.session)).failure;
  // Any answer to the list but a refusal shows that the client is in.
  const failure =
    atDoor ?? (listing?.status === undefined || listing.kind === "rpc-error" ? undefined : listing);
  const last = failure ? refusedIn(probe, failure) : probe.recordings.at(-1);
  return { failure, curl: reproduction(context.harness, probe, last) };
}

/** Whether the refusal of a stranger leads to a login. */
async function judgeChallenge(
  context: CheckContext,
  anonymous: HttpTarget,
  { failure, curl }: Entry,
  hasCredentials: boolean,
): Promise<Judgement | undefined> {
  const { harness } = context;
  if (failure?.kind === "rate-limited") return THROTTLED;
  if (failure?.status === undefined) return failure && couldNotProbe(context, failure);
  const { status, challenge } = failure;
  const problems = await loginProblems(harness, anonymous, challenge ?? "");
  if (problems?.length)
    return fail(
      `Clients cannot log in by the OAuth metadata: ${harness.secrets.excerpt(problems.join("; "), LIST_CHARS)}.`,
      { fault: "metadata" },
      "Tell the server its public URL, or have it trust the proxy's X-Forwarded-Host and X-Forwarded-Proto.",
    );
  const refused = `A request without credentials gets HTTP ${status}`;
  if (status !== 401)
    return (problems ? fail : warn)(
      `${refused}, not 401, so no client will offer to log in.`,
      { fault: "challenge", status },
      [CHALLENGE, curl],
    );
  if (problems) return pass(`${refused}, and the URLs in the OAuth metadata are usable.`);
  const noLogin = "There is no OAuth metadata, so each user must be given a key.";
  return challenge && hasCredentials
    ? pass(`${refused}. ${noLogin}`)
    : warn(
        `${refused}${challenge ? "" : " with no challenge"}. ${noLogin}`,
        { fault: "challenge", status },
        [
          `If users should log in, publish /.well-known/oauth-protected-resource. ${CHALLENGE}`,
          curl,
        ],
      );
}

function judgeWrongToken(context: CheckContext, { failure, curl }: Entry): Judgement {
  if (failure === undefined)
    return fail(
      "A client with a made-up token can connect and list the tools.",
      { fault: "any-token" },
      [
        "Verify each token: its signature (or by introspection), its audience and its expiry.",
        curl,
      ],
    );
  const { status, kind } = failure;
  if (status === 401) return pass("A wrong token is refused.");
  if (status === undefined || kind === "rate-limited") return couldNotProbe(context, failure);
  return (status >= 500 ? fail : warn)(
    `A wrong token gets HTTP ${status}, not 401, so a client whose token has expired may not renew it.`,
    { fault: "challenge", status },
    [CHALLENGE, curl],
  );
}

async function sessionAsCredential(
  context: CheckContext,
  variant: ProtocolVariant,
  anonymous: HttpTarget,
): Promise<Judgement | undefined> {
  const { harness } = context;
  const { value: member } = variant.hasSession ? await context.connect(variant) : {};
  const sent = member && exchangeOf(member, await untilRouted(() => ping(member)));
  if (sent === undefined) return undefined;
  const { path, ...request } = sent.request;
  const { status } = await harness.fetch(await harness.probe({ target: anonymous }), {
    ...request,
    ...(abilitiesOf(variant.protocol).livesOnOneStream && { path }),
  });
  const asked = "A request with a session id and no credentials";
  if (status === undefined) return notTested(`${asked} got no answer.`);
  return status < 300
    ? fail(`${asked} is accepted.`, { fault: "open-session" }, EVERY_REQUEST)
    : undefined;
}
