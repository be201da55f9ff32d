/** Tried in turn until one fails. The last is under the official SDKs' own limit of 4 MiB. */
const LADDER_BYTES = [1000, 1_000_000, 4_000_000];
/** The search ends once the two sides of a limit are this close. */
const PRECISION = 1.05;

/** The next size to try, given the largest that got through and the smallest that did not. */
export function nextSize(okBytes: number, failedBytes: number | undefined): number | undefined {
  if (failedBytes === undefined) return LADDER_BYTES.find((bytes) => bytes > okBytes);
  const isNarrow = okBytes === 0 || failedBytes / okBytes < PRECISION;
  return isNarrow ? undefined : Math.round(Math.sqrt(okBytes * failedBytes));
}

/** What a response that refused a request shows of its sender. */
interface Refusal {
  headers: Map<string, string>;
  text: string;
  isJsonRpc: boolean;
  /** Whether the same request got through at --direct, if that was given. */
  passesDirect: boolean | undefined;
}

const ERROR_PAGES = /\b(nginx|openresty|cloudflare|cloudfront|apache|envoy)\b/i;

/** Who seems to set a limit on size, and the grounds for saying so. */
export function setterOf({ headers, text, isJsonRpc, passesDirect }: Refusal): {
  setBy: "server" | "proxy" | "unknown";
  grounds: string;
} {
  const proxy = ERROR_PAGES.exec(text)?.[1];
  const framework = /^[\w.-]{1,30}/.exec(headers.get("x-powered-by") ?? "")?.[0];
  if (passesDirect)
    return { setBy: "proxy", grounds: "It gets through at --direct, so a proxy sets the limit." };
  if (proxy)
    return { setBy: "proxy", grounds: `The error page is that of ${proxy}, which sets the limit.` };
  if (framework)
    return {
      setBy: "server",
      grounds: `The refusal comes from ${framework}, in the server, and not from a proxy.`,
    };
  if (isJsonRpc)
    return {
      setBy: "server",
      grounds: "The refusal is in JSON-RPC, so the server sets the limit.",
    };
  if (passesDirect === false)
    return { setBy: "server", grounds: "It fails at --direct too, so the server sets the limit." };
  return {
    setBy: "unknown",
    grounds:
      "Something on the path has a size limit; --direct URL tells a proxy's from the server's.",
  };
}
