import type { CheckContext } from "../harness/context.ts";

/** With two backends, twelve clients miss a fault about once in 4,000. */
export const LEAST_CLIENTS = 12;

/** Enough for each expected instance to be met, even by random choice. */
export const CLIENTS_PER_INSTANCE = 4;
/** Requests at once: quicker on a slow path, and still no load. */
export const LANES = 3;

export const clientsFor = ({ harness }: CheckContext): number =>
  Math.max(LEAST_CLIENTS, CLIENTS_PER_INSTANCE * (harness.plan.expectInstances ?? 0));
