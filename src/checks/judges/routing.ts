import { sum } from "../../core/numbers.ts";
import { counted } from "../../core/units.ts";

/** For each session, whether each of its requests found it. */
export type Routing = boolean[][];

/** What was seen of sessions behind a balancer. The further tests are made only where sessions get lost. */
export interface Routings {
  /** Each session while it was the newest. */
  alone: Routing;
  /** The same sessions once all of them were open. */
  together?: Routing | undefined;
  withCookies?: Routing | undefined;
  /** For each of several connections, whether each request on it found one and the same session. */
  byConnection?: Routing | undefined;
}

interface Misrouting {
  pattern: "per-request" | "per-connection" | "per-session" | "needs-cookies" | "colliding-ids";
  words: string;
}

export const countLost = (routing: Routing): number =>
  sum(routing.map((found) => found.filter((one) => !one).length));

export const isMixed = (found: boolean[]): boolean => found.includes(true) && found.includes(false);

/** How requests miss their sessions, if they do. */
export function misroutingOf({
  alone,
  together = [],
  withCookies,
  byConnection = [],
}: Routings): Misrouting | undefined {
  const routing = countLost(alone) > 0 ? alone : together;
  const lost = countLost(routing);
  if (lost === 0) return undefined;
  const missed = `${lost} of ${counted(routing.flat().length, "request")} reached an instance without their session`;
  if (routing === together)
    return {
      pattern: "colliding-ids",
      words: `Each session worked until others were opened, and then ${missed}. The balancer takes different session ids for one, or its table is too small.`,
    };
  if (withCookies?.flat().length && countLost(withCookies) === 0)
    return {
      pattern: "needs-cookies",
      words: `${missed}, and none did with cookies. The official clients keep no cookies.`,
    };
  if (isMixed(byConnection.flat()) && !byConnection.some(isMixed))
    return {
      pattern: "per-connection",
      words: `${missed}. Each connection found it always or never: the balancer picks per connection, as one at layer 4 does.`,
    };
  if (routing.some(isMixed))
    return {
      pattern: "per-request",
      words: `${missed}, while others in the same sessions found it: the balancer picks per request, as round robin does.`,
    };
  const dead = routing.filter((found) => found.includes(false)).length;
  return {
    pattern: "per-session",
    words: `${missed}. ${dead} of ${routing.length} sessions never worked and the rest always did, which suggests hashing on the session id.`,
  };
}
