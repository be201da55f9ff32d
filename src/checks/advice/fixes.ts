import { formatMs } from "../../core/units.ts";
import type { Harness } from "../harness/harness.ts";
import type { Fix } from "../harness/judgement.ts";

// Only advice depends on a product's name. No verdict does.

type Lines = Partial<Record<"nginx" | "HAProxy" | "Caddy" | "Envoy" | "Express", string[]>>;

const SIGNS: [keyof Lines, RegExp][] = [
  ["nginx", /nginx|openresty/i],
  ["Caddy", /caddy/i],
  ["Envoy", /envoy/i],
  ["Express", /express/i],
];

/** Not `ip_hash`, which reads three octets and so sends a whole /24 to one backend. */
const NGINX_BY_ADDRESS = [
  "# remove: hash $http_mcp_session_id",
  "hash $remote_addr consistent; # in the upstream block",
];

/** The key is a digest, so that ids of any length fit. Headers are read only in `mode http`. */
const HAPROXY_STICK_TABLE = [
  "mode http",
  "# remove: stick",
  "stick-table type binary len 20 size 100k expire 1h",
  "stick store-response res.fhdr(mcp-session-id),sha1",
  "stick match req.fhdr(mcp-session-id),sha1",
];

const FIXES = {
  buffering: {
    advice:
      "Turn off response buffering on every hop. `X-Accel-Buffering: no` from the server reaches only the nearest nginx.",
    lines: {
      nginx: ["proxy_buffering off;"],
      HAProxy: ["# remove: http-response wait-for-body", "option http-no-delay"],
      Caddy: ["# remove: buffer_responses", "# remove: response_buffers"],
    },
  },
  server: {
    advice:
      "Have the server write and flush each event as it happens. Look for a handler that blocks its event loop, or middleware that collects the body.",
    lines: {},
  },
  delay: {
    advice: "Have the proxy send small writes at once.",
    lines: { HAProxy: ["option http-no-delay"] },
  },
  compression: {
    advice:
      "Do not compress text/event-stream. The server should also send `Cache-Control: no-transform` and `X-Accel-Buffering: no`.",
    lines: {
      nginx: ["proxy_buffering off;"],
      HAProxy: [
        "# remove: compression type text/event-stream",
        "compression type application/json",
        "option http-no-delay",
      ],
      Caddy: ["# remove: encode"],
      Express: [
        'compression({ filter: (req, res) => !/event-stream/.test(res.get("Content-Type")) && compression.filter(req, res) })',
      ],
    },
  },
  idle: {
    advice:
      "Raise the idle limit, and have the server send SSE comments well within it. Only a response that has begun as an event stream can carry comments.",
    lines: {
      nginx: ["proxy_read_timeout 1h;"],
      HAProxy: ["timeout server 1h"],
      Caddy: ["# remove: read_timeout", "# remove: response_header_timeout"],
      Envoy: ["stream_idle_timeout: 3600s"],
    },
  },
  total: {
    advice:
      "Raise or remove the limit on a whole request. Keep-alives do not help; resumable streams or shorter calls do.",
    lines: { Caddy: ["# remove: timeouts { write }"], Envoy: ["timeout: 0s"] },
  },
  affinity: {
    advice:
      "Go stateless, share the sessions, or make the balancer learn each session from the response. Hashing the session id cannot work, as `initialize` has none.",
    lines: {
      nginx: NGINX_BY_ADDRESS,
      HAProxy: HAPROXY_STICK_TABLE,
      Caddy: ["lb_policy ip_hash"],
    },
  },
  addressAffinity: {
    advice:
      "Legacy SSE has its session in the URL, so balance by the client's address, or move to Streamable HTTP.",
    lines: { nginx: NGINX_BY_ADDRESS, HAProxy: ["balance source"], Caddy: ["lb_policy ip_hash"] },
  },
  connectionAffinity: {
    advice:
      "A TCP balancer cannot see the session id, so balance by the client's address: in Kubernetes, `sessionAffinity: ClientIP` on the Service; in an nginx `stream` block, `hash $remote_addr consistent`. Or go stateless, or share the sessions. Several workers on one port, as with `uvicorn --workers`, act the same way: run one, or go stateless.",
    lines: { HAProxy: ["balance source"] },
  },
  keepAliveRace: {
    advice:
      "Have the server keep idle connections for longer than the balancer does, which is often 60 s or more. In Node, set `server.keepAliveTimeout`; in uvicorn, `--timeout-keep-alive`. Or have the balancer drop them sooner.",
    lines: { nginx: ["keepalive_timeout 4s; # in the upstream block"] },
  },
  requestSize: {
    advice: "Raise the limit on the size of a request, if calls can carry files or long texts.",
    lines: {
      nginx: ["client_max_body_size 16m;"],
      Caddy: ["# remove: request_body"],
      Express: ['express.json({ limit: "16mb" })'],
    },
  },
  replySize: {
    advice:
      "Raise the limit on the size of a response or an event. Or have tools return large results in pages, or as a link to a resource.",
    lines: {},
  },
  abort: {
    advice:
      "Have the proxy pass on a client's disconnect, or let a new GET replace the old one on the server.",
    lines: { HAProxy: ["option abortonclose"], Caddy: ["# remove: flush_interval -1"] },
  },
} satisfies Record<string, { advice: string; lines: Lines }>;

type Fault = keyof typeof FIXES;

/** Advice, then lines for each product that named itself, then the way to reproduce it. */
export function fixFor(
  harness: Harness,
  fault: Fault,
  reproduce?: Fix,
  culprit: "server" | "proxy" | "unknown" = "unknown",
): Fix {
  const { advice, lines }: { advice: string; lines: Lines } = FIXES[fault];
  const signs = harness.probes
    .filter(({ target }) => target.kind === "http" && target.url !== harness.plan.direct)
    .flatMap(({ recordings }) =>
      recordings.flatMap(({ headers }) =>
        ["server", "via", "x-powered-by"].map((name) => headers.get(name)),
      ),
    )
    .join();
  const named = SIGNS.filter(([, sign]) => sign.test(signs)).map(([product]) => product);
  const block = (title: string, product: keyof Lines) =>
    lines[product] ? [{ text: title, code: lines[product] }] : [];
  const isSuspect = (product: keyof Lines) =>
    culprit === "unknown" || (product === "Express") === (culprit === "server");
  const known = named.filter(isSuspect).flatMap((product) => block(`In ${product}:`, product));
  const isProxyNamed = named.some((product) => product !== "Express");
  const guessed = isProxyNamed
    ? []
    : block("If the proxy is HAProxy, which does not name itself:", "HAProxy");
  return [advice, ...known, ...guessed, reproduce];
}

const USUAL_LIMITS: [seconds: number, suspects: string][] = [
  [15, "Envoy's route timeout"],
  [29, "AWS API Gateway (REST)"],
  [30, "CloudFront, AWS API Gateway (HTTP), Google's load balancer, Heroku"],
  [50, "HAProxy as Debian ships it"],
  [55, "Heroku"],
  [60, "nginx, AWS ALB and Classic load balancers"],
  [100, "Cloudflare"],
  [125, "Cloudflare"],
  [230, "Azure App Service"],
  [300, "Cloud Run, Envoy's stream idle timeout"],
  [350, "AWS NLB"],
];

/** Close enough to tell 55 s from 60 s. */
const NEAR_SHARE = 0.05;

/** A sentence on the products whose default is near this limit, or nothing. */
export function suspectsFor(limitMs: number): string {
  const near = USUAL_LIMITS.filter(
    ([seconds]) => Math.abs(limitMs / (seconds * 1000) - 1) < NEAR_SHARE,
  );
  const listed = near.map(([seconds, suspects]) => `${suspects} (${formatMs(seconds * 1000)})`);
  return near.length === 0 ? "" : ` That matches the default timeout of: ${listed.join("; ")}.`;
}
