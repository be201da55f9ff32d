import type { CheckContext } from "../harness/context.ts";

/** With two backends, twelve clients miss a fault about once in 4,000. */
export const LEAST_CLIENTS = 12;

export const clientsFor = ({ harness }: CheckContext): number =>
  Math.max(LEAST_CLIENTS, 4 * (harness.plan.expectInstances ?? 0));
