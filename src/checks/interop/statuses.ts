import type { Recording } from "../../http/recording.ts";
import { isModern, type Protocol } from "../../mcp/protocol.ts";
import { abilitiesOf } from "../../transport/all.ts";
import type { Breakage } from "./breakage.ts";

/** These say "not now" or "not you", which is the business of other checks. */
const PASSING = new Set([401, 403, 408, 409, 429, 502, 503, 504]);

const isStream = ({ status, headers }: Recording) =>
  status === 200 && /^text\/event-stream/i.test(headers.get("content-type") ?? "");

/** What is wrong with the HTTP around the messages of one session, and the exchange that shows each fault. */
export function httpBreakages(
  recordings: Recording[],
  protocol: Protocol,
): [Breakage, Recording][] {
  if (!abilitiesOf(protocol).hasReplyStreams) return [];
  const offersStream = recordings.some((one) => one.request.method === "GET" && isStream(one));
  const found = new Map<string, [Breakage, Recording]>();
  for (const recording of recordings) {
    const { method, body = "" } = recording.request;
    const breakage =
      method === "GET"
        ? inStream(recording)
        : body.includes('"method":"notifications/initialized"')
          ? inAcknowledgement(recording, offersStream)
          : method === "POST" && body.includes('"id":') && inResponse(recording, protocol);
    if (breakage && !found.has(breakage.fault)) found.set(breakage.fault, [breakage, recording]);
  }
  return [...found.values()];
}

function inStream(recording: Recording): Breakage | undefined {
  const { status = 405 } = recording;
  if (status === 405 || PASSING.has(status) || isStream(recording)) return undefined;
  const effect =
    status < 300
      ? "and no event stream, so typescript-sdk asks again every second, for ever"
      : "which clients report as an error";
  return {
    fault: status < 300 ? "get-body" : "get-status",
    clients: [],
    words: `The GET that every client sends after the handshake gets HTTP ${status}${status < 300 ? "" : ","} ${effect}.`,
    fix: "Answer GET with 405, or with an event stream that stays open.",
  };
}

function inAcknowledgement(
  { status = 0, text }: Recording,
  offersStream: boolean,
): Breakage | undefined {
  if (status < 200 || status >= 300 || (status === 202 && text === "")) return undefined;
  const breakage: Breakage = {
    fault: "notification-status",
    clients: [],
    words: `A notification gets HTTP ${status}${text === "" ? "" : " with a body"}, in place of an empty 202.`,
    fix: "Answer notifications with 202 and no body.",
  };
  if (status !== 202 && status !== 204) {
    breakage.clients.push("codex");
    breakage.words += " Strict clients stop in the handshake.";
  }
  if (status !== 202 && offersStream) {
    breakage.clients.push("typescript-sdk");
    breakage.words += " The official client then opens no GET stream, and hears no notification.";
  }
  return breakage;
}

function inResponse(
  { status = 0, headers, reads }: Recording,
  protocol: Protocol,
): Breakage | undefined {
  if (status < 200 || status >= 300) return undefined;
  if (status === 202) {
    return {
      fault: "request-status",
      clients: ["typescript-sdk", "python-sdk"],
      words: "A request gets HTTP 202, after which clients read no body, and wait for ever.",
      fix: "Answer requests with 200.",
    };
  }
  if (/^[^"]*,/.test(headers.get("content-type") ?? "")) {
    return {
      fault: "content-type-twice",
      clients: ["typescript-sdk"],
      words: "A reply has more than one Content-Type.",
      fix: "Set the header in one place. nginx's `add_header` adds a second.",
    };
  }
  if (!isModern(protocol) && /^\ufeff\s*(\{|data:)/.test(reads[0]?.text ?? "")) {
    return {
      fault: "byte-order-mark",
      clients: ["python-sdk"],
      words: "A reply begins with a byte order mark.",
      fix: "Write UTF-8 without one.",
    };
  }
  const sessionId = headers.get("mcp-session-id") ?? "";
  if (/^[!-~]*$/.test(sessionId)) return undefined;
  return {
    fault: "session-id",
    clients: /^[ -~]*$/.test(sessionId) ? [] : ["python-sdk"],
    words: "The session id holds more than visible ASCII.",
    fix: "Use an id such as a UUID, and send the header once.",
  };
}
