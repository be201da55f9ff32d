// Between users and rates, by Little's law: users = flows a second × the time that one flow takes.
import { z } from "zod";
import { sum } from "../core/numbers.ts";
import { counted, formatMs, formatPerSecond } from "../core/units.ts";
import { pointIn } from "../scenario/plan.ts";
import type { RunResult } from "./schema.ts";

type Run = Pick<RunResult, "plan" | "flows" | "calls" | "latencyMs">;

const pausingFlows = z.array(
  z.object({
    weight: z.number(),
    steps: z.array(z.object({ thinkMs: z.tuple([z.number(), z.number()]).default([0, 0]) })),
  }),
);

/** How long a flow pauses for, on average. */
export function meanPauseMs({ plan }: Run): number {
  const flows = pausingFlows.safeParse(plan.flows).data ?? [];
  const weighted = flows.flatMap(({ weight, steps }) =>
    steps.map(({ thinkMs }) => weight * pointIn(thinkMs, 0.5)),
  );
  return sum(weighted) / sum(flows.map(({ weight }) => weight)) || 0;
}

/** How long one user takes from the start of a flow to the start of the next. */
export function cycleMs(run: Run): number {
  // A plan of one call keeps no figures by flow.
  const timed = (run.flows.length > 0 ? run.flows : [run]).flatMap((one) => one.latencyMs ?? []);
  const callsMs =
    sum(timed.map((one) => one.count * one.mean)) / sum(timed.map((one) => one.count));
  return meanPauseMs(run) + (callsMs || 0);
}

export const usersMaking = (flowsPerSecond: number, run: Run): number =>
  (flowsPerSecond * cycleMs(run)) / 1000;

export const flowsMadeBy = (users: number, run: Run): number => users / usersMaking(1, run);

/** A steady load in both terms. Flows with no pauses are not what people do, so those get none. */
export function inUsers(run: Run): string | undefined {
  const { rate, clients, stages, shard } = run.plan.load;
  if (meanPauseMs(run) === 0 || stages.length > 0 || shard || run.calls.ok === 0) return undefined;
  const flows = formatPerSecond(rate ?? flowsMadeBy(clients, run), "flows");
  const users = counted(rate === undefined ? clients : Math.ceil(usersMaking(rate, run)), "user");
  const load = `${flows} and ${formatPerSecond(run.calls.perSecond, "calls")}`;
  const cycle = `A flow takes ${formatMs(cycleMs(run))} with its pauses`;
  return rate === undefined
    ? `${cycle}, so ${users} made ${load}.`
    : `${cycle}, so ${load} are the load of about ${users}. Here they shared ${counted(clients, "client")}.`;
}
