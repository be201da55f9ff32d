import { z } from "zod";
import type { Answers } from "../mcp/answers.ts";
import { jsonObject, keys, oneOf } from "./values.ts";

export const answersSchema = keys({
  elicitation: keys({
    action: oneOf(["accept", "decline", "cancel"]).default("accept"),
    content: jsonObject
      .optional()
      .describe("What the user fills in. Other fields get their defaults"),
  }).optional(),
  sampling: z
    .string("must be the text of the model's reply")
    .optional()
    .describe("The model's reply"),
  roots: z
    .array(
      z.string().startsWith("file://", "must start with file://"),
      "must be a list of file:// URIs",
    )
    .optional(),
}) satisfies z.ZodType<Answers>;
