import { metadataPlaces } from "../auth/addresses.ts";
import { bearerParameters } from "../http/challenge.ts";
import { pathOf } from "../http/route.ts";
import type { HttpTarget } from "../http/target.ts";
import { parseReceived } from "../io/nesting.ts";
import { untilRouted } from "../mcp/detect.ts";
import { ping } from "../mcp/listen.ts";
import { listTools } from "../mcp/lists.ts";
import { mayNameCredential } from "../secrets/credentials.ts";
import { maskUrl } from "../secrets/urls.ts";
import { traitsOf } from "../transport/all.ts";
import { reproduction } from "./advice/curl.ts";
import type { CheckContext } from "./harness/context.ts";
import {
  type Check,
  couldNotProbe,
  fail,
  gravest,
  HTTP_ONLY,
  inEveryVariant,
  type Judgement,
  notTested,
  pass,
  UNREACHED,
} from "./harness/judgement.ts";
import { exchangeOf } from "./harness/traffic.ts";
import type { ProtocolVariant } from "./harness/variants.ts";
import { metadataProblems, urlProblem } from "./judges/access.ts";

const EVERY_REQUEST =
  "Check the credentials on every request to the MCP endpoint. A session id is no credential.";

export const check: Check = async (context) => {
  const { target } = context.harness.plan;
  if (target.kind !== "http") return HTTP_ONLY;
  const anonymous = withoutCredentials(target);
  if (anonymous === undefined)
    return notTested(
      "No credentials were given.",
      'Give them, as in -H "Authorization: Bearer TOKEN".',
    );
  if (context.variants.length === 0) return UNREACHED;
  const challenges: string[] = [];
  const refusals = await inEveryVariant(context, (variant) =>
    refusal(context, variant, anonymous, challenges),
  );
  return gravest([refusals, await metadata(context, anonymous, challenges[0] ?? "")]) ?? refusals;
};

/** Undefined where nothing looks like a credential. */
function withoutCredentials(target: HttpTarget): HttpTarget | undefined {
  const url = Object.assign(new URL(target.url), { username: "", password: "" });
  for (const name of [...url.searchParams.keys()])
    if (mayNameCredential(name)) url.searchParams.delete(name);
  const kept = Object.entries(target.headers).filter(([name]) => !mayNameCredential(name));
  const isSame = url.href === target.url && kept.length === Object.keys(target.headers).length;
  return isSame && !target.auth
    ? undefined
    : { ...target, url: url.href, headers: Object.fromEntries(kept), auth: undefined };
}

async function refusal(
  context: CheckContext,
  variant: ProtocolVariant,
  target: HttpTarget,
  challenges: string[],
): Promise<Judgement> {
  const { harness } = context;
  const { value: stranger, failure: atDoor } = await context.connect(variant, { target });
  const failure = stranger ? (await listTools(stranger.session)).failure : atDoor;
  if (failure === undefined) {
    const curl = stranger && reproduction(harness, stranger, stranger.recordings.at(-1));
    return fail("A client with no credentials can connect and list the tools.", { fault: "open" }, [
      EVERY_REQUEST,
      curl,
    ]);
  }
  if (failure.kind !== "auth") return couldNotProbe(context, failure);
  challenges.push(failure.challenge ?? "");

  const { value: member } = variant.hasSession ? await context.connect(variant) : {};
  if (member !== undefined) {
    const sent = exchangeOf(member, await untilRouted(() => ping(member)));
    if (sent === undefined) return UNREACHED;
    const { path, ...request } = sent.request;
    const { status } = await harness.fetch(await harness.probe({ target }), {
      ...request,
      ...(traitsOf(variant.protocol).livesOnOneStream && { path }),
    });
    if (status === undefined)
      return notTested("A request with a session id and no credentials got no answer.");
    if (status < 300)
      return fail(
        "A request with a session id and no credentials is accepted.",
        { fault: "open-session" },
        EVERY_REQUEST,
      );
  }
  return pass(`A request without the credentials is refused with HTTP ${failure.status}.`);
}

/** Only the target's own origin is contacted. The URLs that it names elsewhere are read, not visited. */
async function metadata(
  { harness }: CheckContext,
  target: HttpTarget,
  challenge: string,
): Promise<Judgement | undefined> {
  const url = new URL(target.url);
  const unsound = (problems: string[]) =>
    fail(
      `The OAuth metadata is unsound: ${harness.secrets.excerpt(problems.join("; "), 600)}.`,
      { fault: "metadata" },
      "Tell the server its public URL, or have it trust the proxy's X-Forwarded-Host and X-Forwarded-Proto.",
    );
  const named = bearerParameters(challenge).get("resource_metadata");
  const problem = named === undefined ? undefined : urlProblem("resource_metadata", named, url);
  if (problem !== undefined) return unsound([problem]);
  const place = named === undefined ? undefined : new URL(named);
  if (place && place.origin !== url.origin) {
    return place.hostname === url.hostname
      ? unsound([`resource_metadata names another port (${maskUrl(place)})`])
      : undefined;
  }
  for (const address of place ? [place] : metadataPlaces(url)) {
    const { status, text } = await harness.fetch(await harness.probe({ target }), {
      method: "GET",
      path: pathOf(new URL(address)),
      headers: ["accept", "application/json"],
    });
    const document = parseReceived(text);
    if (status !== 200 || (!place && document === undefined)) continue;
    const problems = metadataProblems(document, url);
    return problems.length > 0 ? unsound(problems) : pass("Its OAuth metadata names sound URLs.");
  }
  return place && unsound([`${maskUrl(place)} cannot be read without credentials`]);
}
