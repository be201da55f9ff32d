import { KNOWN_PROFILES } from "./known.ts";
import type { Profile } from "./profile.ts";

const AFTER_CUT = {
  stream: "reopensStream",
  reply: "survivesCutCall",
  request: "survivesHttpError",
} as const;

/** What a client met. */
export interface Mishap {
  isSessionLost?: boolean;
  /** How long the server was out of reach. */
  downMs?: number;
  /** A GET stream, a call after its reply began, or a call before that. */
  cut?: keyof typeof AFTER_CUT;
}

/** The names of clients, by what becomes of them. */
export type Fates = Record<"broken" | "recover" | "unknown", string[]>;

/** Which clients go on by themselves, and which stay broken until someone connects them again. */
export function fatesAfter(mishap: Mishap, profiles = KNOWN_PROFILES): Fates {
  const fates: Fates = { broken: [], recover: [], unknown: [] };
  for (const profile of profiles) fates[fateOf(profile, mishap)].push(profile.name);
  return fates;
}

export function fateOf(profile: Profile, { isSessionLost, downMs = 0, cut }: Mishap): keyof Fates {
  const { renewsSession, survivesDownMs } = profile;
  const outlasts = survivesDownMs === undefined ? undefined : downMs <= (survivesDownMs ?? downMs);
  const survives = [
    isSessionLost ? renewsSession : true,
    downMs > 0 ? outlasts : true,
    cut ? profile[AFTER_CUT[cut]] : true,
  ];
  if (survives.includes(false)) return "broken";
  return survives.includes(undefined) ? "unknown" : "recover";
}

/** `Would stay broken: a, b. Would recover: c. Unknown: d.` */
export const describeFates = ({ broken, recover, unknown }: Fates): string =>
  Object.entries({ "Would stay broken": broken, "Would recover": recover, Unknown: unknown })
    .flatMap(([fate, names]) => (names.length > 0 ? `${fate}: ${names.join(", ")}.` : []))
    .join(" ");
