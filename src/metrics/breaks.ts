import { z } from "zod";
import { sum } from "../core/numbers.ts";
import { count, offsetMs, spanMs } from "../core/saved.ts";

export const breaksSchema = z.object({
  firstMs: offsetMs.describe("When the first connection or session was found broken"),
  callsCut: count.describe("In flight when their connection broke"),
  mostCutAtOnce: count,
  callsUnreached: count.describe("Those that found no server"),
  aliveMs: offsetMs.optional().describe("The last time that any of the lost sessions was served"),
  reconnects: count.describe("Handshakes in place of the lost sessions, failed ones included"),
  reconnectedMs: offsetMs.optional().describe("When the last of them ended"),
  slowestReconnectMs: spanMs,
});

/** The part of an outage that a restart would explain: broken connections, lost sessions, and the handshakes that followed. */
export type Breaks = z.infer<typeof breaksSchema>;

export const newBreaks = (firstMs: number): Breaks => ({
  ...{ firstMs, callsCut: 0, mostCutAtOnce: 0, callsUnreached: 0 },
  ...{ reconnects: 0, slowestReconnectMs: 0 },
});

export const delayedBreaks = (
  { firstMs, aliveMs, reconnectedMs, ...rest }: Breaks,
  byMs: number,
): Breaks => ({
  ...rest,
  firstMs: firstMs + byMs,
  ...(aliveMs !== undefined && { aliveMs: aliveMs + byMs }),
  ...(reconnectedMs !== undefined && { reconnectedMs: reconnectedMs + byMs }),
});

export function joinBreaks(group: Breaks[]): Breaks {
  const all = (key: keyof Breaks) => group.flatMap((one) => one[key] ?? []);
  const latest = (key: "aliveMs" | "reconnectedMs") =>
    all(key).length > 0 && { [key]: Math.max(...all(key)) };
  return {
    firstMs: Math.min(...all("firstMs")),
    callsCut: sum(all("callsCut")),
    mostCutAtOnce: Math.max(...all("mostCutAtOnce")),
    callsUnreached: sum(all("callsUnreached")),
    reconnects: sum(all("reconnects")),
    slowestReconnectMs: Math.max(...all("slowestReconnectMs")),
    ...latest("aliveMs"),
    ...latest("reconnectedMs"),
  };
}
