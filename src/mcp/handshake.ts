import type { Failure } from "../core/failure.ts";
import { type JsonObject, valueAt } from "../core/json.ts";
import type { Secrets } from "../core/secrets.ts";
import { formatMs } from "../core/units.ts";
import { within } from "../core/waiting.ts";
import type { Call } from "./call.ts";
import { malformed } from "./judge.ts";
import {
  CAPABILITIES,
  CLIENT_INFO,
  HANDSHAKE_VERSIONS,
  isModern,
  MODERN_VERSION,
  metaKey,
} from "./protocol.ts";
import type { Session } from "./session.ts";

/** What a server says of itself when a client arrives. */
export interface Greeting {
  version: string;
  serverInfo: unknown;
  capabilities: unknown;
}

export type Outcome<T> =
  | { value: T; failure?: undefined }
  | {
      value?: undefined;
      failure: Failure;
      /** The server had begun to speak this way, so trying another would only hide the fault. */
      isServed?: boolean;
    };

/** Sends one message, perhaps more than once. */
export type Attempt = (send: () => Promise<Call>) => Promise<Call>;

/** Makes a new session ready for calls. */
export async function handshake(
  session: Session,
  attempt: Attempt = (send) => send(),
  openMs = session.endpoint.timeoutMs,
): Promise<Outcome<Greeting>> {
  const failure = session.ended ?? (await openTransport(session, openMs));
  if (failure !== undefined) return { failure };
  return isModern(session.protocol) ? discover(session) : initialize(session, attempt);
}

async function openTransport(
  { transport }: Session,
  limitMs: number,
): Promise<Failure | undefined> {
  const opened = await within(
    limitMs,
    transport.open().then((failure) => ({ failure })),
  );
  if (opened !== undefined) return opened.failure;
  const reason = `no endpoint event within ${formatMs(limitMs)}`;
  return { kind: "timeout", reason, code: "NO_ENDPOINT" };
}

/** Optional in the protocol, but it proves the path and opens the connection before the clock starts. */
async function discover(session: Session): Promise<Outcome<Greeting>> {
  const ask = () => session.ask({ method: "server/discover" });
  const first = await ask();
  // In mid-upgrade, a refusal can list the very revision that it refused.
  const isListed =
    first.failure?.code === -32022 &&
    [valueAt(first.failure.data, ["supported"])].flat().includes(MODERN_VERSION);
  const { failure, result = {} } = isListed ? await ask() : first;
  if (failure !== undefined) return { failure };
  if (!(result.supportedVersions as unknown[]).includes(MODERN_VERSION)) {
    return { failure: malformed(`the server does not offer ${MODERN_VERSION}`) };
  }
  return greeting(MODERN_VERSION, valueAt(result, ["_meta", metaKey("serverInfo")]), result);
}

async function initialize(session: Session, attempt: Attempt): Promise<Outcome<Greeting>> {
  const protocolVersion = session.protocol.version;
  const params = { protocolVersion, capabilities: CAPABILITIES, clientInfo: CLIENT_INFO };
  const { failure, result = {} } = await attempt(() =>
    session.ask({ method: "initialize", params }),
  );
  if (failure !== undefined)
    return { failure, isServed: session.protocol.transport === "legacy-sse" };
  const version = HANDSHAKE_VERSIONS.find((known) => known === result.protocolVersion);
  if (version === undefined) {
    const named = typeof result.protocolVersion === "string" ? result.protocolVersion : "none";
    return { failure: malformed("initialize chose an unknown revision", named) };
  }
  session.transport.adopt?.(version);
  const confirmed = await attempt(() => session.note({ method: "notifications/initialized" }));
  if (confirmed.failure !== undefined) return { failure: confirmed.failure, isServed: true };
  return greeting(version, result.serverInfo, result);
}

const greeting = (version: string, serverInfo: unknown, { capabilities }: JsonObject) => ({
  value: { version, serverInfo, capabilities },
});

export function serverName({ serverInfo }: Greeting, secrets: Secrets): string | undefined {
  const words = ["name", "version"]
    .map((key) => valueAt(serverInfo, [key]))
    .filter((word) => typeof word === "string");
  return words.length > 0 ? secrets.excerpt(words.join(" "), 80) : undefined;
}
