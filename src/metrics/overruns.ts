import { z } from "zod";
import { type CallLimits, type Clocked, LIMITS, type Overrun } from "../clients/limits.ts";
import type { Profile } from "../clients/profile.ts";
import { amount, count } from "../core/saved.ts";

export const overrunsSchema = z
  .array(
    z.object({
      client: z.string(),
      limit: z.enum(LIMITS),
      value: amount,
      step: z.string().optional().describe("Absent for handshakes"),
      count,
      excused: count.describe("More, which passed it by less than our own delay"),
    }),
  )
  .describe("The calls and handshakes that passed a named client's limit");
export type Overruns = z.infer<typeof overrunsSchema>;

/** Every client's limits on one step. */
export class StepLimits {
  readonly step: string;
  readonly byClient: CallLimits[];
  /** Nearly every call is within these two, and costs nothing more. */
  readonly leastMs: number;
  readonly leastChars: number;

  constructor(step: string, byClient: CallLimits[]) {
    this.step = step;
    this.byClient = byClient;
    this.leastMs = Math.min(...byClient.map(({ leastMs }) => leastMs));
    this.leastChars = Math.min(...byClient.map(({ mostChars }) => mostChars));
  }
}

/** Counts who would have suffered. A call counts once for a client, under the limit that it met first. */
export class OverrunRecorder {
  readonly #profiles: Profile[];
  readonly #rows = new Map<string, Overruns[number]>();

  constructor(profiles: Profile[]) {
    this.#profiles = profiles;
  }

  call(
    limits: StepLimits,
    call: Clocked & { endMs: number },
    textChars: number,
    ownDelayMs: number,
  ): void {
    if (call.endMs - call.releasedMs < limits.leastMs && textChars <= limits.leastChars) return;
    for (const one of limits.byClient) {
      const timer = one.timerAt(call, call.endMs);
      const late = timer && timer.excess >= 0 ? timer : undefined;
      const cut = one.cutOf(textChars);
      if (late && late.excess >= ownDelayMs) this.#count(one.client, late, limits.step, false);
      else if (cut) this.#count(one.client, cut, limits.step, false);
      else if (late) this.#count(one.client, late, limits.step, true);
    }
  }

  handshake(tookMs: number, ownDelayMs: number): void {
    for (const { name, startMs } of this.#profiles) {
      if (typeof startMs !== "number" || tookMs < startMs) continue;
      const excess = tookMs - startMs;
      this.#count(
        name,
        { limit: "startMs", value: startMs, excess },
        undefined,
        excess < ownDelayMs,
      );
    }
  }

  snapshot(): Overruns {
    return structuredClone([...this.#rows.values()]);
  }

  #count(client: string, { limit, value }: Overrun, step: string | undefined, isOurs: boolean) {
    addRow(this.#rows, { client, limit, value, step, count: +!isOurs, excused: +isOurs });
  }
}

function addRow(rows: Map<string, Overruns[number]>, row: Overruns[number]): void {
  const key = `${row.client} ${row.limit} ${row.value} ${row.step}`;
  const { count = 0, excused = 0 } = rows.get(key) ?? {};
  rows.set(key, { ...row, count: count + row.count, excused: excused + row.excused });
}

/** If any part did not count them, the whole is unknown. */
export function mergeOverruns(parts: (Overruns | undefined)[]): Overruns | undefined {
  if (parts.includes(undefined)) return undefined;
  const rows = new Map<string, Overruns[number]>();
  for (const row of parts.flatMap((part) => part ?? [])) addRow(rows, row);
  return [...rows.values()];
}
