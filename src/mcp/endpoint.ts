import { Deadlines } from "../core/deadlines.ts";
import { HttpAgent } from "../http/agent.ts";
import { createRoute, type RouteOptions } from "../http/route.ts";
import { LegacySse } from "../transport/legacy-sse.ts";
import { Stdio } from "../transport/stdio.ts";
import { StreamableHttp } from "../transport/streamable-http.ts";
import type { Inbox, Transport, TransportContext, TransportName } from "../transport/types.ts";
import type { Target } from "./target.ts";
import type { Trace } from "./trace.ts";

export interface Limits {
  timeoutMs: number;
  maxMessageBytes: number;
}

export interface EndpointOptions extends Limits, RouteOptions {
  trace?: Trace | undefined;
}

/** What all clients of one target share. */
export interface Endpoint extends EndpointOptions, TransportContext {
  target: Target;
  deadlines: Deadlines;
  newLink(): Link;
}

/** One client's way to the target. On HTTP its connections and cookies outlive a session. */
export interface Link {
  agent?: HttpAgent;
  newTransport(name: TransportName, inbox: Inbox): Transport;
  close(): void;
}

export async function openEndpoint(target: Target, options: EndpointOptions): Promise<Endpoint> {
  const shared = { ...options, target, deadlines: new Deadlines() };
  if ("command" in target) {
    const link: Link = {
      newTransport: (_, inbox) => new Stdio(target, inbox, options),
      close() {},
    };
    return { ...shared, newLink: () => link };
  }
  const route = await createRoute(target, options);
  const newLink = (): Link => {
    const agent = new HttpAgent(route);
    return {
      agent,
      newTransport: (name, inbox) =>
        new (name === "legacy-sse" ? LegacySse : StreamableHttp)(agent, inbox, options),
      close: () => agent.close(),
    };
  };
  return { ...shared, newLink };
}
