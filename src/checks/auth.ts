import { metadataPlaces } from "../auth/oauth-discovery.ts";
import { bearerParameters } from "../http/challenge.ts";
import { pathOf } from "../http/route.ts";
import type { HttpTarget } from "../http/target.ts";
import { parseReceived } from "../io/nesting.ts";
import { untilRouted } from "../mcp/detect.ts";
import { ping } from "../mcp/listen.ts";
import { listTools } from "../mcp/lists.ts";
import { CREDENTIAL_NAME } from "../secrets/secrets.ts";
import { maskUrl } from "../secrets/urls.ts";
import { reproduction } from "./advice/curl.ts";
import {
  type Check,
  couldNotProbe,
  fail,
  gravest,
  HTTP_ONLY,
  inEveryWay,
  type Judgement,
  notTested,
  pass,
  UNREACHED,
} from "./check.ts";
import { metadataProblems, urlProblem } from "./judges/access.ts";
import type { Subject } from "./subject.ts";
import { exchangeOf } from "./watching.ts";
import type { Way } from "./ways.ts";

const EVERY_REQUEST =
  "Check the credentials on every request to the MCP endpoint. A session id is no credential.";

export const check: Check = async (subject) => {
  const { target } = subject.lab.plan;
  if (target.kind !== "http") return HTTP_ONLY;
  const anonymous = withoutCredentials(target);
  if (anonymous === undefined)
    return notTested(
      "No credentials were given.",
      'Give them, as in -H "Authorization: Bearer TOKEN".',
    );
  if (subject.ways.length === 0) return UNREACHED;
  const challenges: string[] = [];
  const refusals = await inEveryWay(subject, (way) => refusal(subject, way, anonymous, challenges));
  return gravest([refusals, await metadata(subject, anonymous, challenges[0] ?? "")]) ?? refusals;
};

/** Undefined where nothing looks like a credential. */
function withoutCredentials(target: HttpTarget): HttpTarget | undefined {
  const url = Object.assign(new URL(target.url), { username: "", password: "" });
  for (const name of [...url.searchParams.keys()])
    if (CREDENTIAL_NAME.test(name)) url.searchParams.delete(name);
  const kept = Object.entries(target.headers).filter(([name]) => !CREDENTIAL_NAME.test(name));
  const isSame = url.href === target.url && kept.length === Object.keys(target.headers).length;
  return isSame && !target.auth
    ? undefined
    : { ...target, url: url.href, headers: Object.fromEntries(kept), auth: undefined };
}

async function refusal(
  subject: Subject,
  way: Way,
  target: HttpTarget,
  challenges: string[],
): Promise<Judgement> {
  const { lab } = subject;
  const { value: stranger, failure: atDoor } = await subject.visit(way, { target });
  const failure = stranger ? (await listTools(stranger.session)).failure : atDoor;
  if (failure === undefined) {
    const curl = stranger && reproduction(lab, stranger, stranger.recordings.at(-1));
    return fail(
      "A client with no credentials can connect and list the tools.",
      { fault: "open" },
      `${EVERY_REQUEST}\n${curl}`,
    );
  }
  if (failure.kind !== "auth") return couldNotProbe(subject, failure);
  challenges.push(failure.challenge ?? "");

  const { value: member } = way.hasSession ? await subject.visit(way) : {};
  if (member !== undefined) {
    const sent = exchangeOf(member, await untilRouted(() => ping(member)));
    if (sent === undefined) return UNREACHED;
    const { path, ...request } = sent.request;
    const { status } = await lab.fetch(await lab.probe({ target }), {
      ...request,
      ...(way.protocol.transport === "legacy-sse" && { path }),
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
  { lab }: Subject,
  target: HttpTarget,
  challenge: string,
): Promise<Judgement | undefined> {
  const url = new URL(target.url);
  const unsound = (problems: string[]) =>
    fail(
      `The OAuth metadata is unsound: ${lab.secrets.excerpt(problems.join("; "), 600)}.`,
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
    const { status, text } = await lab.fetch(await lab.probe({ target }), {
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
