import { KNOWN_PROFILES, settingFor } from "../../clients/known.ts";
import { formatMs } from "../../core/units.ts";
import { type Judgement, warn } from "../harness/judgement.ts";

/** Which clients would not have waited for the first handshake. */
export function judgeStart(tookMs: number): Judgement | undefined {
  const impatient = KNOWN_PROFILES.filter(({ startMs }) => tookMs >= (startMs ?? Infinity));
  if (impatient.length === 0) return undefined;
  const clients = impatient.map(({ name }) => name);
  const limits = impatient.map(({ name, startMs }) => `${name} (${formatMs(startMs ?? 0)})`);
  const unknown = KNOWN_PROFILES.filter(({ startMs }) => startMs === undefined);
  const settings = clients.flatMap((name) => {
    const setting = settingFor(name, "startMs");
    return setting ? `${setting} in ${name}` : [];
  });
  return warn(
    `The first handshake took ${formatMs(tookMs)}, which is too slow for ${limits.join(", ")}. No such limit is known for ${unknown.map(({ name }) => name).join(", ")}.`,
    { fault: "slow-start", startMs: Math.round(tookMs), clients },
    `Answer the handshake first, and load what is slow afterwards. Users can raise ${settings.join("; ")}.`,
  );
}
