import { counted, formatPerSecond, formatRate } from "../core/units.ts";
import type { RunResult } from "../result/schema.ts";
import type { CapacityStep } from "../result/study-schemas.ts";
import { flowsMadeBy, usersMaking } from "../result/users.ts";
import type { Load } from "../scenario/plan.ts";
import { type Bounds, bracketOf } from "./search.ts";

/** Low enough for any server that is worth a search. */
const START_RATE = 10;
/** A step with fewer flows shows nothing. */
const LEAST_FLOWS = 5;

/** What a search turns up and down. Its amount in one step is that step's level. */
export interface Scale {
  /** What one level is called, and what an axis of them is. */
  noun: string;
  label: string;
  /** The option that sets the highest level. */
  ceiling: "max-rate" | "max-users";
  bounds(load: Load): Omit<Bounds, "most">;
  loadAt(level: number): Partial<Load>;
  /** The level at which this many flows a second would be started. */
  levelFor(flowsPerSecond: number, run: RunResult): number;
  /** How a step at this level is saved. */
  saved(level: number, run: RunResult): Pick<CapacityStep, "rate" | "users">;
  /** `isOneCall` says that a flow is a call, so that a rate needs no noun. */
  format(level: number, isOneCall: boolean): string;
}

export const SCALES = {
  rate: {
    ...{ noun: "rate", label: "flows offered per second", ceiling: "max-rate" as const },
    bounds: ({ rate = START_RATE, durationMs = 0 }) => ({
      start: rate,
      least: (LEAST_FLOWS * 1000) / durationMs,
    }),
    loadAt: (rate) => ({ rate }),
    levelFor: (flowsPerSecond) => flowsPerSecond,
    saved: (rate) => ({ rate }),
    format: (rate, isOneCall) => (isOneCall ? formatRate(rate) : formatPerSecond(rate, "flows")),
  },
  users: {
    ...{ noun: "number of users", label: "users", ceiling: "max-users" as const },
    bounds: ({ clients }) => ({ start: clients, least: 1, isWhole: true }),
    loadAt: (clients) => ({ clients, rate: undefined, arrivals: "even" }),
    levelFor: usersMaking,
    saved(users, run) {
      const rate = run.latencyMs ? Number(flowsMadeBy(users, run).toPrecision(3)) : 0;
      return { rate, users };
    },
    format: (users) => counted(users, "user"),
  },
} satisfies Record<string, Scale>;

export type ScaleName = keyof typeof SCALES;

export const levelOf = ({ users, rate }: CapacityStep): number => users ?? rate;

/** A step's level in words, such as `230 users`. */
export const describeLevel = (step: CapacityStep): string =>
  SCALES[step.users === undefined ? "rate" : "users"].format(
    levelOf(step),
    step.run.flows.length === 0,
  );

export const bracketOfSteps = (steps: CapacityStep[]) =>
  bracketOf(steps.map((step) => ({ ...step, level: levelOf(step) })));
