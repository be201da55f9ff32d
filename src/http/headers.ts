/** `text/event-stream` from `Text/Event-Stream; charset=utf-8`. */
export function mediaTypeOf(contentType = ""): string {
  const end = contentType.indexOf(";");
  return (end < 0 ? contentType : contentType.slice(0, end)).trim().toLowerCase();
}

/** A flat list of names and values, as pairs. */
export function pairs(headers: readonly string[]): [name: string, value: string][] {
  const all: [string, string][] = [];
  for (let at = 0; at < headers.length; at += 2)
    all.push([headers[at] ?? "", headers[at + 1] ?? ""]);
  return all;
}

export const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
