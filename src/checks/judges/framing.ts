import { isObject, type JsonObject } from "../../core/json.ts";
import { parseReceived } from "../../io/nesting.ts";
import { fail, type Judgement } from "../harness/judgement.ts";

/** One 2xx response, as far as it came. */
interface Body {
  mediaType: string;
  text: string;
  /** No more of it will come. */
  isFinal: boolean;
}

function unendedMessageIn(text: string): JsonObject | undefined {
  const rest = text.split(/\r\n\r\n|\n\n|\r\r/).at(-1) ?? "";
  const last = parseReceived(/^data: ?(.*)$/m.exec(rest)?.[1] ?? "");
  return isObject(last) ? last : undefined;
}

/** An event stream whose last event holds a whole response, and lacks the blank line after it. */
export const endsInsideResponse = (text: string): boolean =>
  unendedMessageIn(text)?.id !== undefined;

/** What is wrong with how a response frames its messages, if anything. */
export function framingFault({ mediaType, text, isFinal }: Body): Judgement | undefined {
  const json = parseReceived(text);
  const isEvents = /^(data|event): ?(\{|endpoint|message)/m.test(text);
  const proper =
    isObject(json) && json.jsonrpc ? "application/json" : isEvents && "text/event-stream";
  if (proper && mediaType !== proper) {
    const shown = /^[\w./+-]{1,60}$/.test(mediaType) ? mediaType : "missing or odd";
    return fail(
      `A body of ${proper} came with a content type that is ${shown}.`,
      { fault: "content-type" },
      `Send \`Content-Type: ${proper}\`. Clients choose their parser by it.`,
    );
  }
  if (isEvents && isFinal && unendedMessageIn(text)) {
    return fail(
      "The last event of a response was never ended, so clients discard it.",
      { fault: "unterminated-event" },
      "End every event with a blank line.",
    );
  }
  return undefined;
}
