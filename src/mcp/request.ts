import type { Failure } from "../core/failure.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { isModern, MODERN_META, mirrorsToHeaders, type Protocol, TASK_META } from "./protocol.ts";
import { type HeaderParam, routingHeaders } from "./routing-headers.ts";

export interface RequestSpec {
  method: string;
  params?: JsonObject | undefined;
  /** Each call will carry a progress token. */
  tracksProgress?: boolean | undefined;
  /** Asks for a task that lasts this long, which is then followed. `declared` only says that we know of tasks. */
  task?: { ttl: number } | "declared" | undefined;
  headerParams?: HeaderParam[] | undefined;
  /** A stricter judge of its responses than our own client needs. */
  validator?:
    | { refusal(response: JsonObject, text: string, atMs: number): Failure | undefined }
    | undefined;
}

/** A request with everything but its id and progress token serialised, to be sent many times. */
export class Request {
  readonly spec: RequestSpec;
  readonly routingHeaders: readonly string[] | undefined;
  readonly #protocol: Protocol;
  /** The text before the params, and from `_meta` to where the token goes, or to the end. */
  readonly #head: string;
  readonly #meta: string;
  readonly #middle: string;

  /** What does not depend on the params is taken from `like`. */
  constructor(protocol: Protocol, spec: RequestSpec, like?: Request) {
    this.spec = spec;
    this.#protocol = protocol;
    const { method, params = {}, headerParams = [], task } = spec;
    const hasOwnMeta = "_meta" in params;
    this.#head = like ? like.#head : `"method":${JSON.stringify(method)},"params":{`;
    this.#meta =
      like && !hasOwnMeta && like.spec.params?._meta === undefined
        ? like.#meta
        : metaText(protocol, spec);
    const sent = isObject(task) && !isModern(protocol) ? { ...params, task } : params;
    const members = JSON.stringify(hasOwnMeta ? { ...sent, _meta: undefined } : sent).slice(1, -1);
    this.#middle =
      this.#head + members + (members !== "" && this.#meta[0] === '"' ? "," : "") + this.#meta;

    const earlier = like?.spec.params;
    const routesAlike =
      headerParams.length === 0 && earlier?.name === params.name && earlier?.uri === params.uri;
    if (like && routesAlike) this.routingHeaders = like.routingHeaders;
    else if (mirrorsToHeaders(protocol))
      this.routingHeaders = routingHeaders(method, params, headerParams);
  }

  body(id: number, progressToken: number): string {
    return this.spec.tracksProgress
      ? `{"jsonrpc":"2.0","id":${id},${this.#middle}${progressToken}}}}`
      : `{"jsonrpc":"2.0","id":${id},${this.#middle}`;
  }

  /** The same request with other params. */
  with(params: JsonObject): Request {
    const { method, tracksProgress, headerParams, validator, task } = this.spec;
    const spec = { method, params, tracksProgress, headerParams, validator, task };
    return new Request(this.#protocol, spec, this);
  }
}

function metaText(protocol: Protocol, { params, tracksProgress, task }: RequestSpec): string {
  const given = params?._meta;
  const { progressToken: _ours, ...kept } = isObject(given) ? given : {};
  const meta = { ...(isModern(protocol) && { ...MODERN_META, ...(task && TASK_META) }), ...kept };
  // The token is the last value in the text, so that a call only has to append its own.
  if (tracksProgress)
    return `"_meta":${JSON.stringify({ ...meta, progressToken: 0 }).slice(0, -"0}".length)}`;
  return Object.keys(meta).length > 0 ? `"_meta":${JSON.stringify(meta)}}}` : "}}";
}
