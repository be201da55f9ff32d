import { sum } from "../../core/numbers.ts";
import { counted } from "../../core/units.ts";

/** For each session, whether each of its requests found it. */
export type Routing = boolean[][];

interface Misrouting {
  pattern: "per-request" | "per-session" | "needs-cookies";
  words: string;
}

export const countLost = (routing: Routing): number =>
  sum(routing.map((found) => found.filter((one) => !one).length));

/** How requests miss their sessions, if they do. */
export function misroutingOf(routing: Routing, withCookies?: Routing): Misrouting | undefined {
  const lost = countLost(routing);
  if (lost === 0) return undefined;
  const missed = `${lost} of ${counted(routing.flat().length, "request")} reached an instance without their session`;
  if (withCookies?.flat().length && countLost(withCookies) === 0) {
    return {
      pattern: "needs-cookies",
      words: `${missed}, and none did with cookies. The official clients keep no cookies.`,
    };
  }
  const dead = routing.filter((found) => found.length > 0 && !found.includes(true)).length;
  if (routing.some((found) => found.includes(true) && found.includes(false))) {
    return {
      pattern: "per-request",
      words: `${missed}, while others in the same sessions found it: the balancer picks per request, as round robin does.`,
    };
  }
  return {
    pattern: "per-session",
    words: `${missed}. ${dead} of ${routing.length} sessions never worked and the rest always did, which suggests hashing on the session id.`,
  };
}
