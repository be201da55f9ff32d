import { KNOWN_CLIENTS, type KnownClient, noSuchClient } from "../clients/known.ts";
import type { Fact } from "../clients/profile.ts";
import { StartError } from "../core/start-error.ts";
import { formatCount, formatMs } from "../core/units.ts";
import type { Block } from "../report/blocks.ts";
import { renderTerminal } from "../report/terminal.ts";

const LABELS: Record<Exclude<Fact, "resultCharsKey">, string> = {
  startMs: "start-up",
  firstByteMs: "first byte",
  silenceMs: "silence",
  totalMs: "whole call",
  progressExtends: "progress extends it",
  resultChars: "result characters",
  resultTokens: "result tokens",
  session: "session",
  lists: "lists on connecting",
  listsEachFlow: "lists before each flow",
  oneAtATime: "one call at a time",
  handshakeOnly: "needs initialize",
  progressToken: "progress token",
  getStream: "GET stream",
  deletes: "DELETE",
  cancels: "cancels on giving up",
  renewsSession: "renews a lost session",
  survivesHttpError: "survives an HTTP error",
  survivesCutCall: "ends a call whose reply is cut",
  reopensStream: "reopens a stream after every cut",
  survivesDownMs: "survives a server down for",
};
const FACTS = Object.keys(LABELS) as (keyof typeof LABELS)[];
const SPANS: Record<string, string> = { flow: "one for each flow", call: "one for each call" };

/** All of them, where no name is given. Each says which facts no source states. */
export function knownClients(names: string[]): (KnownClient & { unknown: Fact[] })[] {
  const known: string[] = KNOWN_CLIENTS.map(({ name }) => name);
  const odd = names.find((name) => !known.includes(name));
  if (odd !== undefined) throw new StartError(`clients: ${noSuchClient(odd, known)}`);
  return KNOWN_CLIENTS.filter(({ name }) => names.length === 0 || names.includes(name)).map(
    (client) => ({
      ...client,
      unknown: FACTS.filter((fact) => !client.sources.some(({ facts }) => fact in facts)),
    }),
  );
}

export const describeClients = (clients: ReturnType<typeof knownClients>): string =>
  renderTerminal(clients.map(blockOf));

function blockOf(client: ReturnType<typeof knownClients>[number]): Block {
  const { name, title, testedWith, sources, settings, unknown } = client;
  const stated = sources.map(({ source, date, facts, note }) => ({
    label: `From ${source} (${date}):`,
    lines: [
      ...FACTS.filter((fact) => fact in facts).map((fact) => {
        const setting = settings?.[fact] ? `, set by ${settings[fact]}` : "";
        return `${LABELS[fact]}: ${wordsFor(fact, facts[fact])}${setting}`;
      }),
      ...(note ? [note] : []),
    ],
  }));
  const labels = [
    unknown.length > 0 &&
      `Unknown: ${FACTS.filter((fact) => unknown.includes(fact))
        .map((fact) => LABELS[fact])
        .join(", ")}.`,
    testedWith
      ? `Tested beside the real client: ${testedWith}.`
      : "Not run against the real client.",
  ];
  const more = labels.flatMap((label) => (label ? { label, lines: [] } : []));
  return { kind: "list", title: `${name}: ${title}`, items: [...stated, ...more] };
}

function wordsFor(fact: Fact, value: unknown): string {
  if (value === null) return fact === "survivesDownMs" ? "any time" : "no limit";
  if (typeof value === "number") return fact.endsWith("Ms") ? formatMs(value) : formatCount(value);
  if (typeof value === "boolean") return value ? "yes" : "no";
  return SPANS[String(value)] ?? ([value].flat().join(", ") || "nothing");
}
