import type { Subject } from "../subject.ts";

/** With two backends, twelve clients miss a fault about once in 4,000. */
export const LEAST_CLIENTS = 12;

export const clientsFor = ({ lab }: Subject): number =>
  Math.max(LEAST_CLIENTS, 4 * (lab.plan.expectInstances ?? 0));
