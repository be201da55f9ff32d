import { z } from "zod";
import { checkResultSchema, runResultSchema } from "./schema.ts";
import { capacityResultSchema, compareResultSchema } from "./study-schemas.ts";

export const resultSchema = z.discriminatedUnion("kind", [
  runResultSchema,
  checkResultSchema,
  compareResultSchema,
  capacityResultSchema,
]);
export type Result = z.infer<typeof resultSchema>;
