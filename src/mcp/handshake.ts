import type { Failure } from "../core/failure.ts";
import { isObject, type JsonObject, valueAt } from "../core/json.ts";
import { formatMs } from "../core/units.ts";
import { within } from "../core/waiting.ts";
import type { Secrets } from "../secrets/secrets.ts";
import { abilitiesOf } from "../transport/all.ts";
import type { Call } from "./call.ts";
import { malformed } from "./judge.ts";
import {
  CAPABILITIES,
  CLIENT_INFO,
  HANDSHAKE_VERSIONS,
  isModern,
  MODERN_VERSION,
  metaKey,
  PROTOCOL_VERSIONS,
  TASKS_EXTENSION,
} from "./protocol.ts";
import type { Session } from "./session.ts";

/** A name is only ever shown, so a longer one is not kept. */
const MAX_NAME_CHARS = 1000;
const UNSUPPORTED_REVISION = -32022;
/** A wrong header or a missing capability: only a 2026-07-28 server has these codes. */
const MODERN_ERRORS = new Set<unknown>([-32020, -32021]);

/** What a server says of itself when a client arrives. */
export interface ServerDescription {
  version: string;
  serverInfo: { name: string | undefined; version: string | undefined };
  capabilities: Capabilities | undefined;
  offersLogging: boolean;
  /** Whether a tool call may run as a task. */
  offersTasks: boolean;
}

const KINDS = ["tools", "prompts", "resources"] as const;
export type Capabilities = Partial<Record<(typeof KINDS)[number], { listChanged: boolean }>>;

export type Outcome<T> =
  | { value: T; failure?: undefined }
  | {
      value?: undefined;
      failure: Failure;
      /** The server had begun to speak this way, so trying another would only hide the fault. */
      isServed?: boolean;
    };

/** Sends one message, perhaps more than once. */
export type Resend = (send: () => Promise<Call>) => Promise<Call>;

/** Makes a new session ready for calls. */
export async function handshake(
  session: Session,
  resend: Resend = (send) => send(),
  openMs = session.endpoint.timeoutMs,
): Promise<Outcome<ServerDescription>> {
  const failure = session.ended ?? (await openTransport(session, openMs));
  if (failure !== undefined) return { failure };
  return isModern(session.protocol) ? discover(session) : initialize(session, resend);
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
async function discover(session: Session): Promise<Outcome<ServerDescription>> {
  const ask = () => session.ask({ method: "server/discover" });
  const first = await ask();
  // In mid-upgrade, a refusal can list the very revision that it refused.
  const call = first.failure && revisionsIn(first).includes(MODERN_VERSION) ? await ask() : first;
  const { failure, result = {} } = call;
  const offered = revisionsIn(call);
  if (offered.length > 0 && !PROTOCOL_VERSIONS.some((known) => offered.includes(known))) {
    const unknown = malformed(
      "the server offers only unknown revisions",
      offered.join(", "),
      "NO_REVISION",
    );
    return { failure: unknown, isServed: true };
  }
  if (failure !== undefined) return { failure, isServed: MODERN_ERRORS.has(failure.code) };
  if (!offered.includes(MODERN_VERSION))
    return { failure: malformed(`the server does not offer ${MODERN_VERSION}`) };
  const serverInfo = valueAt(result, ["_meta", metaKey("serverInfo")]);
  return describeServer(MODERN_VERSION, isObject(serverInfo) ? serverInfo : undefined, result);
}

/** What a server says that it speaks, in its discovery or its refusal of our revision. */
function revisionsIn({ failure, result }: Call): string[] {
  const named =
    failure?.code === UNSUPPORTED_REVISION
      ? valueAt(failure.data, ["supported"])
      : result?.supportedVersions;
  return Array.isArray(named) ? named.filter((one) => typeof one === "string") : [];
}

async function initialize(session: Session, resend: Resend): Promise<Outcome<ServerDescription>> {
  const protocolVersion = session.protocol.version;
  const params = { protocolVersion, capabilities: CAPABILITIES, clientInfo: CLIENT_INFO };
  // The call is let go before the next wait, as its result may be of any size.
  const described = await resend(() => session.ask({ method: "initialize", params })).then((call) =>
    readInitialize(call, session),
  );
  if (described.failure !== undefined) return described;
  session.transport.adopt?.(described.value.version);
  const { failure } = await resend(() => session.note({ method: "notifications/initialized" }));
  return failure === undefined ? described : { failure, isServed: true };
}

function readInitialize(
  { failure, result = {} }: Call,
  { protocol }: Session,
): Outcome<ServerDescription> {
  if (failure !== undefined) return { failure, isServed: abilitiesOf(protocol).livesOnOneStream };
  const version = HANDSHAKE_VERSIONS.find((known) => known === result.protocolVersion);
  if (version !== undefined) return describeServer(version, result.serverInfo, result);
  const named = typeof result.protocolVersion === "string" ? result.protocolVersion : "none";
  return {
    failure: malformed("initialize chose an unknown revision", named, "NO_REVISION"),
    isServed: true,
  };
}

/** Keeps only what is read, as the rest may be of any size. A part that is left out is for `check` to report. */
function describeServer(
  version: string,
  serverInfo: unknown,
  { capabilities }: JsonObject,
): Outcome<ServerDescription> {
  const [odd] =
    Object.entries({ capabilities, serverInfo }).find(([, part]) => !isObject(part ?? {})) ?? [];
  if (odd !== undefined)
    return {
      failure: malformed(`the handshake's ${odd} is not an object`, undefined, "MALFORMED"),
      isServed: true,
    };
  const textAt = (key: string) => {
    const text = valueAt(serverInfo, [key]);
    return typeof text !== "string" ? undefined : text.length > MAX_NAME_CHARS ? "…" : text;
  };
  const offered = KINDS.filter((kind) => valueAt(capabilities, [kind])).map((kind) => [
    kind,
    { listChanged: valueAt(capabilities, [kind, "listChanged"]) === true },
  ]);
  const tasksAt =
    version === MODERN_VERSION
      ? ["extensions", TASKS_EXTENSION]
      : ["tasks", "requests", "tools", "call"];
  return {
    value: {
      version,
      serverInfo: { name: textAt("name"), version: textAt("version") },
      capabilities: capabilities ? Object.fromEntries(offered) : undefined,
      offersLogging: isObject(valueAt(capabilities, ["logging"])),
      offersTasks: isObject(valueAt(capabilities, tasksAt)),
    },
  };
}

export function serverName(
  { serverInfo: { name, version } }: ServerDescription,
  secrets: Secrets,
): string | undefined {
  return secrets.excerpt([name, version].join(" "), 80) || undefined;
}
