import { z } from "zod";
import { checkResultSchema, runResultSchema } from "./schema.ts";
import { capacityResultSchema, compareResultSchema } from "./study-schemas.ts";

const invoked = {
  command: z.string().optional().describe("The command line that repeats it, with secrets masked"),
};

export const resultSchema = z.discriminatedUnion("kind", [
  runResultSchema.extend(invoked),
  checkResultSchema.extend(invoked),
  compareResultSchema.extend(invoked),
  capacityResultSchema.extend(invoked),
]);
export type Result = z.infer<typeof resultSchema>;
