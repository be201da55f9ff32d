import { isObject, type JsonObject } from "../core/json.ts";
import { isModern, MODERN_META, type Protocol } from "./protocol.ts";
import { type HeaderParam, routingHeaders } from "./routing-headers.ts";

export interface RequestSpec {
  method: string;
  params?: JsonObject | undefined;
  /** Each call will carry a progress token. */
  tracksProgress?: boolean;
  headerParams?: HeaderParam[] | undefined;
}

/** A request with everything but its id and progress token serialised, to be sent many times. */
export class Request {
  readonly spec: RequestSpec;
  readonly routingHeaders: readonly string[] | undefined;
  readonly #protocol: Protocol;
  readonly #middle: string;

  constructor(protocol: Protocol, spec: RequestSpec) {
    this.spec = spec;
    this.#protocol = protocol;
    const { method, params = {}, tracksProgress, headerParams = [] } = spec;
    const { _meta: given, ...rest } = params;
    const { progressToken: _ours, ...kept } = isObject(given) ? given : {};
    const meta: JsonObject = { ...(isModern(protocol) && MODERN_META), ...kept };
    // The token is the last value in the text, so that a call only has to append its own.
    if (tracksProgress) meta.progressToken = 0;
    if (Object.keys(meta).length > 0) rest._meta = meta;
    const text = JSON.stringify({ method, params: rest });
    this.#middle = text.slice(1, tracksProgress ? -"0}}}".length : undefined);
    this.routingHeaders =
      isModern(protocol) && protocol.transport !== "stdio"
        ? routingHeaders(method, params, headerParams)
        : undefined;
  }

  body(id: number, progressToken: number): string {
    return this.spec.tracksProgress
      ? `{"jsonrpc":"2.0","id":${id},${this.#middle}${progressToken}}}}`
      : `{"jsonrpc":"2.0","id":${id},${this.#middle}`;
  }

  /** The same request with some params replaced. */
  with(params: JsonObject): Request {
    return new Request(this.#protocol, {
      ...this.spec,
      params: { ...this.spec.params, ...params },
    });
  }
}
