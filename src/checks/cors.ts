import { pairs } from "../http/headers.ts";
import { reproduction } from "./advice/curl.ts";
import { type Check, fail, HTTP_ONLY, inEveryWay, notTested, pass, THROTTLED } from "./check.ts";
import { corsProblems } from "./judges/access.ts";

/** Browsers send these without asking, or set them themselves. */
const ALWAYS_ALLOWED = /^(accept(-\w+)?|origin|host|cookie|user-agent)$/;

export const check: Check = async (subject) => {
  const { lab } = subject;
  const { target, origin } = lab.plan;
  if (target.kind !== "http") return HTTP_ONLY;
  if (origin === undefined)
    return notTested(
      "No browser origin was given.",
      "Give one with --origin, if web pages will call this server.",
    );

  return inEveryWay(subject, async (way) => {
    const { recordings } = way.probe;
    const isStreamable = way.protocol.transport === "streamable-http";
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
    const hasSessionId = way.hasSession && isStreamable;
    const needs = {
      origin,
      requestHeaders,
      methods: hasSessionId ? ["DELETE"] : [],
      exposedHeaders: hasSessionId ? ["mcp-session-id"] : [],
    };

    // A preflight carries no credentials.
    const anonymous = await lab.probe({ target: { ...target, headers: {}, auth: undefined } });
    const headers = [
      ...["origin", origin, "access-control-request-method", hasSessionId ? "DELETE" : "POST"],
      ...["access-control-request-headers", requestHeaders.join(",")],
    ];
    const preflight = await lab.fetch(anonymous, { method: "OPTIONS", headers });
    const page = await subject.probe({ headers: { origin } });
    await page.detector.attempt(way.protocol.transport, way.protocol.version);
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
    const curl = reproduction(lab, anonymous, preflight);
    const fix = [
      "Allow the origin in the server, answer OPTIONS without credentials, and send:",
      ...lines.map((line) => `    ${line}`),
      curl,
    ].join("\n");
    return fail(
      `A page on ${origin} cannot use the server: ${problems.join("; ")}.`,
      { problems },
      fix,
    );
  });
};
