import { KNOWN_PROFILES } from "./known.ts";
import type { Profile } from "./profile.ts";

/** What a client met. */
export interface Mishap {
  isSessionLost?: boolean;
  /** How long the server was out of reach. */
  downMs?: number;
}

/** The names of clients, by what becomes of them. */
export type Fates = Record<"broken" | "recover" | "unknown", string[]>;

/** Which clients go on by themselves, and which stay broken until someone connects them again. */
export function fatesAfter(mishap: Mishap, profiles = KNOWN_PROFILES): Fates {
  const fates: Fates = { broken: [], recover: [], unknown: [] };
  for (const profile of profiles) fates[fateOf(profile, mishap)].push(profile.name);
  return fates;
}

function fateOf(
  { renewsSession, survivesDownMs }: Profile,
  { isSessionLost, downMs = 0 }: Mishap,
): keyof Fates {
  const outlasts = survivesDownMs === undefined ? undefined : downMs <= (survivesDownMs ?? downMs);
  const survives = [isSessionLost ? renewsSession : true, downMs > 0 ? outlasts : true];
  if (survives.includes(false)) return "broken";
  return survives.includes(undefined) ? "unknown" : "recover";
}

/** `Stay broken: a, b. Recover: c. Unknown: d.` */
export const describeFates = ({ broken, recover, unknown }: Fates): string =>
  Object.entries({ "Stay broken": broken, Recover: recover, Unknown: unknown })
    .flatMap(([fate, names]) => (names.length > 0 ? `${fate}: ${names.join(", ")}.` : []))
    .join(" ");
