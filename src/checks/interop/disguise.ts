import { isObject, type JsonObject } from "../../core/json.ts";
import type { Link } from "../../mcp/endpoint.ts";
import type { Inbox, Outgoing, Transport } from "../../transport/transport.ts";
import type { Habit } from "./habits.ts";

/** A link on which our own client speaks with the habits of another. */
export function disguised(link: Link, habits: Habit[]): Link {
  const sent = link.agent?.route.headers;
  for (const [name, value] of habits.flatMap(({ headers = {} }) => Object.entries(headers)))
    if (value === "") sent?.delete(name);

  const spellId = habits.find((habit) => habit.spellId)?.spellId;
  /** From an id on the wire to the one that our session gave. */
  const ids = new Map<unknown, unknown>();

  const rewrite = (body: string): string => {
    let message: JsonObject = JSON.parse(body);
    if (message.method === undefined) return body;
    if (spellId && typeof message.id === "number") {
      ids.set(spellId(message.id), message.id);
      message.id = spellId(message.id);
    }
    for (const habit of habits) message = habit.rewrite?.(message) ?? message;
    return JSON.stringify(message);
  };

  const restore = (message: unknown): unknown => {
    if (Array.isArray(message) && message.every(isObject)) return message.map(restore);
    const isResponse = isObject(message) && message.method === undefined;
    return spellId && isResponse ? { ...message, id: ids.get(message.id) ?? null } : message;
  };

  return {
    ...link,
    newTransport(name, session) {
      const inbox: Inbox = {
        receive: (message, ...rest) => session.receive(restore(message), ...rest),
        lose: (failure, atMs) => session.lose(failure, atMs),
      };
      const inner = link.newTransport(name, inbox);
      return {
        open: () => inner.open(),
        send: (message: Outgoing) =>
          inner.send(Object.assign(message, { body: rewrite(message.body) })),
        adopt: (version) => inner.adopt?.(version),
        close: (politely) => inner.close(politely),
      } satisfies Transport;
    },
  };
}
