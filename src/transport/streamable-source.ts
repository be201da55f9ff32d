import type { Notify } from "../core/notice.ts";
import type { HttpRequest, ResponseHeaders } from "../http/handler.ts";
import type { ReplySource } from "./reply.ts";
import type { Inbox } from "./transport.ts";

/** What the streams of a Streamable HTTP session need from it. */
export interface StreamableSource extends ReplySource {
  readonly inbox: Inbox;
  readonly notify: Notify;
  readonly hasSession: boolean;
  readonly canResume: boolean;
  readSessionId(headers: ResponseHeaders): void;
  streamRequest(lastEventId: string | undefined): HttpRequest;
}
