import { missingScope } from "../auth/missing-scope.ts";
import type { Failure } from "../core/failure.ts";
import type { Target } from "./target.ts";

const DAMAGED =
  "The reply was damaged, by the server or on the way. `mcp-soak check` may show how.";

const BY_CODE: [RegExp, string][] = [
  [/^ECONNREFUSED$/, "Nothing listens there. Check that the server is running, and its port."],
  [
    /^(ENOTFOUND|EAI_\w+)$/,
    "The host name does not resolve. Check its spelling, or use --resolve.",
  ],
  [
    /^(ETIMEDOUT|E(HOST|NET)UNREACH)$/,
    "The host does not answer. Check the address, a firewall or VPN, or whether it needs --proxy.",
  ],
  [/^NO_HTTP2$|NO_APPLICATION_PROTOCOL/, "Leave out --http2."],
  [/^PROXY_REFUSED$/, "Check the credentials in --proxy, and that the proxy allows this host."],
  [
    /ALTNAME/,
    "The certificate is for another name. Use that name in the URL, with --resolve if need be.",
  ],
  [
    /^CERT_(HAS_EXPIRED|NOT_YET_VALID)$/,
    "Renew the certificate, or skip the check with --insecure.",
  ],
  [
    /CERT_IN_CHAIN|SELF_SIGNED|UNABLE_TO_(GET|VERIFY)|^CERT_/,
    "The certificate is not trusted. Give its authority with --cacert FILE, or use --insecure.",
  ],
  [/WRONG_VERSION_NUMBER|PACKET_LENGTH/, "That port does not speak TLS. Try http:// in the URL."],
  [/^ENOENT$/, "The command was not found. Check its spelling, or give its full path."],
  [/^EACCES$/, "The command is not executable. Put its interpreter first, or fix its mode."],
  [/^E[MN]FILE$/, "There are too few file descriptors. Raise the limit with `ulimit -n`."],
  [
    /^NO_ENDPOINT$/,
    "A proxy is probably holding the event stream back. `mcp-soak check` names the cause.",
  ],
  [
    /^FOREIGN_ENDPOINT$/,
    "Credentials never go to another origin. Have the server send a relative endpoint URL.",
  ],
  [/^-32020$/, "The Mcp-* headers did not arrive as sent. A proxy may be removing them."],
  [/^NO_REVISION$/, "The server needs a revision that this version of mcp-soak does not speak."],
  [
    /^ENDLESS_LIST$/,
    "The last page of a list must have no `nextCursor`. Mend that, or raise the limit if it has a flag.",
  ],
  [/^REDIRECT_LOOP$/, "Mend the redirect, most often one that adds or drops a final slash."],
  [/^MAX_MESSAGE$/, "Raise --max-message."],
  [/^NOT_UTF8$/, DAMAGED],
  [/^MALFORMED$/, "The server breaks the specification, and the official clients refuse it too."],
];

/** The way out of a failure to make contact. */
export function adviceFor(failure: Failure, target: Target): string {
  const byCode = BY_CODE.find(([codes]) => codes.test(String(failure.code)))?.[1];
  if (byCode !== undefined) return byCode;
  if (target.kind === "module")
    return "Check the transport's options, and that its peer is an MCP server.";
  if (target.kind === "stdio" && failure.kind !== "protocol" && failure.kind !== "rpc-error") {
    return "Run the command by itself, and check that it speaks MCP on stdin and stdout.";
  }
  const { kind, code, status = 0 } = failure;
  if (status === 401 && target.kind === "http" && target.auth?.kind === "login")
    return "The server refuses the saved login. Run `mcp-soak login URL` again. If a new one is refused too, check the issuer, audience and keys that the server expects.";
  if (status === 401 && target.kind === "http" && target.auth)
    return "The server refuses the token. Check its audience and scope, and who issued it.";
  if (status === 401) {
    return 'The server wants valid credentials. Run `mcp-soak login URL`, or send them with -H "Authorization: Bearer TOKEN".';
  }
  if (missingScope(status, failure.challenge))
    return "Get a token with that scope, as `mcp-soak login URL --scope SCOPE` does.";
  if (status === 403 || status === 421) {
    return "Check the credentials and their scope, and that the server allows this Host name.";
  }
  if (status === 407)
    return "Give the proxy's credentials: --proxy http://USER:PASSWORD@HOST:PORT.";
  if (kind === "rate-limited") return "Wait, or exempt this machine from the rate limit.";
  if (kind === "session-lost") {
    return "Requests reach an instance that lacks their session. `mcp-soak check` shows how.";
  }
  if (status >= 500) return "The server, or the backend of its proxy, is down. See its log.";
  if (status >= 300 && status < 400) {
    return "Credentials never follow a redirect elsewhere. If you trust that address, use it as the URL.";
  }
  if (kind === "timeout") return "If the server is only slow to start, raise --timeout.";
  if (kind === "too-large") return "That limit is fixed.";
  const mayWantTls = status === 0 && target.kind === "http" && target.url.startsWith("http:");
  if (kind === "stream-cut" || code === "INVALID_HTTP") {
    return mayWantTls
      ? "If that port speaks TLS, use https:// in the URL. Otherwise see the server's log."
      : DAMAGED;
  }
  if (target.protocol ?? target.transport) {
    return "Check the address, or leave out --protocol and --transport to have them detected.";
  }
  if (kind === "rpc-error") return "The server answers, but refuses this request. See its log.";
  if (target.kind === "stdio") return "Check that the command is an MCP server.";
  return "No MCP server answers at this path. The usual ones end in /mcp or /sse.";
}
