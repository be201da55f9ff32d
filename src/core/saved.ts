// The kinds of value in a saved result. A file with any other is damaged.
import { z } from "zod";

/** Further from the start than any run lasts, and still a date. */
const MAX_MS = 1e13;

export const count = z.int().min(0);
export const amount = z.number().min(0);
export const spanMs = amount.max(MAX_MS);
/** After the start of a run, or before it. */
export const offsetMs = z.number().min(-MAX_MS).max(MAX_MS);
export const dateTime = z.iso.datetime({ offset: true });
