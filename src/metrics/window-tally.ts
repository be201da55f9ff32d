import { z } from "zod";

/** How the windows of a run fared against one threshold. */
export const windowTallySchema = z.object({
  id: z.string(),
  judged: z.number(),
  missed: z.number(),
  excused: z.number().describe("Missed by no more than our own delays explain"),
  worst: z.object({ value: z.number(), startMs: z.number() }).optional(),
});
export type WindowTally = z.infer<typeof windowTallySchema>;
