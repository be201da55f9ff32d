import { isObject, valueAt } from "../../core/json.ts";
import { maskUrl } from "../../secrets/urls.ts";

/** Clients use the first, so more than these would only lengthen the finding. */
const MAX_ISSUERS = 10;

const isLoopback = ({ hostname }: URL) => /^(localhost|127\.[\d.]+|\[::1\])$/.test(hostname);
const isInternal = (url: URL) =>
  isLoopback(url) ||
  /^([^.]+|(10|192\.168|172\.(1[6-9]|2\d|3[01])|0)\.[\d.]+|.*\.(local|internal|svc))$/.test(
    url.hostname,
  );

/** Why a client of `target` could not, or should not, use a URL that the server names. */
export function urlProblem(name: string, given: unknown, target: URL): string | undefined {
  if (typeof given !== "string" || !/^https?:/.test(given) || !URL.canParse(given))
    return `${name} is not a URL`;
  const url = new URL(given);
  if (isInternal(url) && (!isInternal(target) || (isLoopback(target) && !isLoopback(url))))
    return `${name} names the internal host ${url.host}`;
  const isPlain = url.protocol === "http:" && (target.protocol === "https:" || !isInternal(url));
  return isPlain ? `${name} uses plain HTTP (${maskUrl(url)})` : undefined;
}

/** What is wrong with OAuth protected resource metadata. */
export function metadataProblems(metadata: unknown, target: URL): string[] {
  if (!isObject(metadata)) return ["it is not a JSON object"];
  const { resource, authorization_servers: servers } = metadata;
  const named =
    typeof resource === "string" && URL.canParse(resource) ? new URL(resource) : undefined;
  const covers =
    named?.origin === target.origin &&
    `${target.pathname}/`.startsWith(named.pathname.replace(/\/?$/, "/"));
  return [
    !covers &&
      `its resource is ${named ? maskUrl(named) : "missing"}, which clients refuse for this URL`,
    ...(Array.isArray(servers) && servers.length > 0
      ? servers
          .slice(0, MAX_ISSUERS)
          .map((server) => urlProblem("an authorization server", server, target))
      : ["it names no authorization server"]),
  ].filter((problem) => typeof problem === "string");
}

/** What is wrong with the URLs in an authorization server's metadata. */
export const issuerProblems = (metadata: unknown, target: URL): string[] =>
  ["issuer", "authorization_endpoint", "token_endpoint", "registration_endpoint"].flatMap(
    (name) => {
      const given = valueAt(metadata, [name]);
      return given === undefined || given === null ? [] : (urlProblem(name, given, target) ?? []);
    },
  );

interface CorsExchange {
  status: number | undefined;
  headers: Map<string, string>;
}

interface CorsNeeds {
  origin: string;
  methods: string[];
  requestHeaders: string[];
  exposedHeaders: string[];
}

/** What would stop a page on `origin`, by the rules that browsers apply. */
export function corsProblems(
  needs: CorsNeeds,
  preflight: CorsExchange,
  actual: CorsExchange,
  /** The 401 that tells a page where to log in. */
  challenge?: CorsExchange,
): string[] {
  const listed = ({ headers }: CorsExchange, name: string) =>
    headers
      .get(`access-control-${name}`)
      ?.toLowerCase()
      .split(/\s*,\s*/) ?? [];
  // A wildcard never covers Authorization.
  const missing = (wanted: string[], given: string[]) =>
    wanted.filter(
      (name) =>
        !given.includes(name.toLowerCase()) && (name === "authorization" || !given.includes("*")),
    );
  const lacks = (what: string, names: string[]) =>
    names.length > 0 && `${what} ${names.join(", ")}`;
  const barring = (what: string, { headers }: CorsExchange) => {
    const allowed = headers.get("access-control-allow-origin");
    return allowed !== "*" && allowed !== needs.origin && `${what} does not allow the origin`;
  };
  const refusal = (what: string, exchange: CorsExchange) => {
    const { status = 0 } = exchange;
    if (status < 200 || status >= 300)
      return `${what} gets ${status ? `HTTP ${status}` : "no answer"}`;
    return barring(what, exchange);
  };
  const preflightProblems = refusal("the preflight", preflight) || [
    lacks(
      "the preflight does not allow the method",
      missing(needs.methods, ["get", "post", ...listed(preflight, "allow-methods")]),
    ),
    lacks(
      "the preflight does not allow",
      missing(needs.requestHeaders, listed(preflight, "allow-headers")),
    ),
  ];
  const actualProblem =
    refusal("a request with that Origin", actual) ||
    lacks(
      "responses do not expose",
      missing(needs.exposedHeaders, listed(actual, "expose-headers")),
    );
  const challengeProblem =
    challenge &&
    (barring("the 401", challenge) ||
      lacks(
        "the 401 does not expose",
        missing(
          challenge.headers.has("www-authenticate") ? ["www-authenticate"] : [],
          listed(challenge, "expose-headers"),
        ),
      ));
  return [preflightProblems, actualProblem, challengeProblem]
    .flat()
    .filter((problem) => typeof problem === "string");
}
