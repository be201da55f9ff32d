import { tokenSourceFor } from "../auth/token-sources.ts";
import { Deadlines } from "../core/deadlines.ts";
import type { JsonObject } from "../core/json.ts";
import { StartError } from "../core/start-error.ts";
import { HttpAgent } from "../http/agent.ts";
import { createRoute, type RouteOptions } from "../http/route.ts";
import { HTTP_TRANSPORTS, type HttpTransportName, type TransportName } from "../transport/all.ts";
import { type Connect, Custom, importTransport } from "../transport/custom.ts";
import { Stdio } from "../transport/stdio.ts";
import type { Inbox, Transport, TransportContext } from "../transport/transport.ts";
import type { Answers } from "./answers.ts";
import type { Protocol } from "./protocol.ts";
import type { RequestSpec } from "./request.ts";
import type { Target } from "./target.ts";
import type { Trace } from "./trace.ts";

export interface Limits {
  timeoutMs: number;
  maxMessageBytes: number;
}

export interface AnsweredCall {
  body: string;
  request: { spec: RequestSpec } | undefined;
}

/** Hears each JSON-RPC message from the server, with the call that it answers if it is a response. */
export type MessageListener = (
  protocol: Protocol,
  message: JsonObject,
  text: string,
  call: AnsweredCall | undefined,
) => void;

export interface EndpointOptions extends Limits, RouteOptions {
  onMessage?: MessageListener | undefined;
  trace?: Trace | undefined;
  answers?: Answers | undefined;
  /** Where each session starts to count its requests, if not at 0. */
  firstId?: number | undefined;
  /** The id of a session's nth request, if not that number. */
  idFor?: ((nth: number) => number) | undefined;
  /** To share one timer with other endpoints that have the same timeout. */
  deadlines?: Deadlines;
  /** Ends the wait for a first token. */
  signal?: AbortSignal | undefined;
}

/** What all clients of one target share. */
export interface Endpoint extends EndpointOptions, TransportContext {
  target: Target;
  deadlines: Deadlines;
  newLink(): Link;
  /** Stops renewing its token. */
  close(): void;
}

/** One client's way to the target. On HTTP its connections and cookies outlive a session. */
export interface Link {
  agent?: HttpAgent;
  newTransport(name: TransportName, inbox: Inbox): Transport;
  close(): void;
}

export async function openEndpoint(target: Target, options: EndpointOptions): Promise<Endpoint> {
  const shared = { ...options, target, deadlines: options.deadlines ?? new Deadlines() };
  if (target.kind === "http") {
    const route = await createRoute(target, options).catch((error) => {
      // What was given as a certificate's file may be a key itself.
      throw error instanceof StartError
        ? new StartError(options.secrets.excerpt(error.message))
        : error;
    });
    const tokens = target.auth && tokenSourceFor(target, target.auth);
    route.tokens = tokens;
    const close = await tokens?.use(options).catch(({ message }: Error) => {
      throw new StartError(`Cannot get a token: ${options.secrets.excerpt(message)}`);
    });
    return {
      ...shared,
      newLink: () => httpLink(new HttpAgent(route), options),
      close: close ?? (() => {}),
    };
  }
  const connect = target.kind === "module" ? await importTransport(target) : undefined;
  const link: Link = {
    newTransport: (_, inbox) =>
      target.kind === "stdio"
        ? new Stdio(target, inbox, options)
        : new Custom(connect as Connect, target, inbox, options),
    close() {},
  };
  return { ...shared, newLink: () => link, close() {} };
}

const httpLink = (agent: HttpAgent, context: TransportContext): Link => ({
  agent,
  newTransport: (name, inbox) =>
    new HTTP_TRANSPORTS[name as HttpTransportName].Transport(agent, inbox, context),
  close: () => agent.close(),
});
