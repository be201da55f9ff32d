import { z } from "zod";
import { KNOWN_PROFILES, noSuchClient, profilesWith } from "../clients/known.ts";
import { TIME_LIMITS } from "../clients/limits.ts";
import { LISTS, type Profile, SESSION_SPANS } from "../clients/profile.ts";
import { isObject } from "../core/json.ts";
import { expand } from "./placeholders.ts";
import type { Load } from "./plan.ts";
import type { Problems } from "./problems.ts";
import {
  boolean,
  DAY_MS,
  keys,
  Mistake,
  oneOf,
  parsed,
  readDurationMs,
  readNumber,
} from "./values.ts";

/** Each slow or large call is held against every one. */
const MAX_PROFILES = 50;
const NAME = /^[a-z0-9][\w.-]{0,39}$/i;
/** By default we outwait the clients that we play, but a hung call must not hold a run for hours. */
const PATIENCE = { extraMs: 1000, mostMs: 600_000 };

const orNone = (read: (given: number | string) => number | Mistake) =>
  parsed(z.union([z.number(), z.string()], 'must be a limit, or "none"'), (given) =>
    given === "none" ? null : read(given),
  );
const time = (leastMs = 1) => orNone((given) => readDurationMs(given, leastMs, 7 * DAY_MS));
const amount = orNone((given) => readNumber(given, 1, 1e9, true));

const fields = keys({
  like: oneOf(KNOWN_PROFILES.map(({ name }) => name)).describe("The named client to start from"),
  start: time().describe("For the handshake"),
  firstByte: time(),
  silence: time(),
  timeout: time().describe("For a whole call"),
  progressExtends: boolean,
  resultChars: amount,
  resultTokens: amount,
  session: oneOf(SESSION_SPANS),
  lists: z.array(oneOf(LISTS), "must be a list, such as [tools]"),
  listsEachFlow: boolean,
  oneAtATime: boolean,
  handshakeOnly: boolean,
  progressToken: boolean,
  getStream: boolean,
  deletes: boolean,
  cancels: boolean,
  renewsSession: boolean,
  survivesHttpError: boolean,
  survivesDown: time(0),
}).partial();

export const profilesSchema = parsed(
  z.record(z.string(), fields, "must be a map from a client's name to its limits and habits"),
  (given): Profile[] | Mistake => {
    const names = Object.keys(given);
    const odd = names.find((name) => !NAME.test(name));
    if (odd !== undefined) return new Mistake(`"${odd}" must be a short name, such as our-agent`);
    if (names.length > MAX_PROFILES) return new Mistake(`has over ${MAX_PROFILES} clients`);
    return Object.entries(given).map(([name, written]) => {
      const { like = name, start, firstByte, silence, timeout, survivesDown, ...same } = written;
      const facts = {
        ...{ startMs: start, firstByteMs: firstByte, silenceMs: silence, totalMs: timeout },
        ...{ survivesDownMs: survivesDown, ...same },
      };
      return {
        ...KNOWN_PROFILES.find((known) => known.name === like),
        ...Object.fromEntries(Object.entries(facts).filter(([, value]) => value !== undefined)),
        name,
      };
    });
  },
);

/** A load with the scenario's own clients, and with time for those that it plays. */
export function withProfiles(
  load: Load | undefined,
  scenario: Record<string, unknown>,
  problems: Problems,
): Load | undefined {
  const given = problems.parse(profilesSchema, expand(scenario.profiles ?? {}), ["profiles"]);
  if (load === undefined || given === undefined) return load;
  const all = profilesWith(given);
  const names = all.map(({ name }) => name);
  for (const name of load.as?.filter((one) => !names.includes(one)) ?? [])
    problems.add(["load", "as"], noSuchClient(name, names));
  const waitsMs = all
    .filter(({ name }) => load.as?.includes(name))
    .flatMap((profile) => [profile.startMs, ...TIME_LIMITS.map((limit) => profile[limit])])
    .map((ms) => Math.min(PATIENCE.mostMs, ms ?? 0) + PATIENCE.extraMs);
  const isTimeoutGiven = isObject(scenario.load) && scenario.load.timeout !== undefined;
  return {
    ...load,
    ...(given.length > 0 && { profiles: given }),
    timeoutMs: Math.max(load.timeoutMs, ...(isTimeoutGiven ? [] : waitsMs)),
  };
}
