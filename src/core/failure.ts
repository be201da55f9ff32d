export const FAILURE_KINDS = [
  "connect",
  "timeout",
  "stream-cut",
  "auth",
  "rate-limited",
  "http",
  "session-lost",
  "rpc-error",
  "tool-error",
  "protocol",
  "too-large",
  "expectation",
  "process-exit",
  "not-sent",
] as const;

export type FailureKind = (typeof FAILURE_KINDS)[number];

/** Why a call did not succeed. A target's failure is data; it is never thrown. */
export interface Failure {
  kind: FailureKind;
  /** Our own words, which hold no secret. */
  reason: string;
  /** The target's or the system's words. Only `Secrets.describe` may show them. */
  detail?: string | undefined;
  /** A JSON-RPC error code, or a system one such as `ECONNREFUSED`. */
  code?: number | string | undefined;
  /** The `data` of a JSON-RPC error. */
  data?: unknown;
  status?: number | undefined;
  /** The `WWW-Authenticate` header. */
  challenge?: string | undefined;
  /** The id under which the server or a proxy logged the request. */
  requestId?: string | undefined;
}

const OWN_LIMITS = new Set(["EMFILE", "ENFILE", "EADDRNOTAVAIL", "EAGAIN"]);

/** A machine with no IPv6 gives these for that address, which says nothing of the target. */
const NO_SUCH_NETWORK = new Set(["EADDRNOTAVAIL", "ENETUNREACH", "EAFNOSUPPORT"]);

const tellingError = ({ errors }: AggregateError): Error =>
  errors.findLast(({ code }) => !NO_SUCH_NETWORK.has(code)) ?? errors.at(-1);

/** A failure to reach the target, unless it was this machine that ran out of something. */
export function systemFailure(kind: FailureKind, reason: string, error: Error): Failure {
  // Trying several addresses gives an AggregateError with no message of its own.
  const cause: NodeJS.ErrnoException & { reason?: string } =
    error instanceof AggregateError ? tellingError(error) : error;
  const { code } = cause;
  // OpenSSL's message wraps its reason in addresses and file names.
  const message = (cause.reason ?? cause.message).replace(/ - Local \(.*/, "");
  return code !== undefined && OWN_LIMITS.has(code)
    ? { kind: "not-sent", reason: "out of descriptors, ports or processes", detail: message, code }
    : { kind, reason, detail: message, code };
}
