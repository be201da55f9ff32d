import { z } from "zod";
import { checkResultSchema, runResultSchema } from "./schema.ts";

export const resultSchema = z.discriminatedUnion("kind", [runResultSchema, checkResultSchema]);
export type Result = z.infer<typeof resultSchema>;
