import { pairs } from "../http/headers.ts";
import { traitsOf } from "../transport/all.ts";
import { reproduction } from "./advice/curl.ts";
import {
  type Check,
  fail,
  HTTP_ONLY,
  inEveryVariant,
  notTested,
  pass,
  THROTTLED,
} from "./harness/judgement.ts";
import { corsProblems } from "./judges/access.ts";

/** Browsers send these without asking, or set them themselves. */
const ALWAYS_ALLOWED = /^(accept(-\w+)?|origin|host|cookie|user-agent)$/;

export const check: Check = async (context) => {
  const { harness } = context;
  const { target, origin } = harness.plan;
  if (target.kind !== "http") return HTTP_ONLY;
  if (origin === undefined)
    return notTested(
      "No browser origin was given.",
      "Give one with --origin, if web pages will call this server.",
    );

  return inEveryVariant(context, async (variant) => {
    const { recordings } = variant.probe;
    const isStreamable = traitsOf(variant.protocol).hasReplyStreams;
    const sent = recordings
      .filter(({ status = 500 }) => status < 300)
      .flatMap(({ request }) => pairs(request.headers).map(([name]) => name));
    const names = [
      ...sent,
      ...(sent.includes("mcp-method") ? ["mcp-name"] : []),
      ...Object.keys(target.headers),
      ...(target.auth ? ["authorization"] : []),
    ];
    const requestHeaders = [...new Set(names.map((name) => name.toLowerCase()))]
      .filter((name) => !ALWAYS_ALLOWED.test(name))
      .sort();
    const hasSessionId = variant.hasSession && isStreamable;
    const needs = {
      origin,
      requestHeaders,
      methods: hasSessionId ? ["DELETE"] : [],
      exposedHeaders: hasSessionId ? ["mcp-session-id"] : [],
    };

    // A preflight carries no credentials.
    const anonymous = await harness.probe({ target: { ...target, headers: {}, auth: undefined } });
    const headers = [
      ...["origin", origin, "access-control-request-method", hasSessionId ? "DELETE" : "POST"],
      ...["access-control-request-headers", requestHeaders.join(",")],
    ];
    const preflight = await harness.fetch(anonymous, { method: "OPTIONS", headers });
    const page = await context.probe({ headers: { origin } });
    await page.detector.open(variant.protocol.transport, variant.protocol.version);
    const actual = page.recordings[0] ?? preflight;
    if (preflight.status === 429 || actual.status === 429) return THROTTLED;
    const problems = corsProblems(needs, preflight, actual);
    if (problems.length === 0)
      return pass(
        `A page on ${origin} may send ${requestHeaders.join(", ")} and read the replies.`,
      );

    const lines = [
      `Access-Control-Allow-Origin: ${origin}`,
      "Access-Control-Allow-Methods: GET, POST, DELETE",
      `Access-Control-Allow-Headers: ${requestHeaders.join(", ")}, last-event-id`,
      "Access-Control-Expose-Headers: mcp-session-id, www-authenticate",
    ];
    const curl = reproduction(harness, anonymous, preflight);
    const fix = [
      {
        text: "Allow the origin in the server, answer OPTIONS without credentials, and send:",
        code: lines,
      },
      curl,
    ];
    return fail(
      `A page on ${origin} cannot use the server: ${problems.join("; ")}.`,
      { problems },
      fix,
    );
  });
};
