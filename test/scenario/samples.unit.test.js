import { Validator } from "@cfworker/json-schema";
import { expect, test } from "vitest";
import { z } from "zod";
import { sampleArguments } from "../../src/scenario/draft/samples.ts";

test("sample arguments are plain, and fit their schema", () => {
  const place = z.object({ city: z.string(), unit: z.enum(["C", "F"]) });
  const schema = z.toJSONSchema(
    z.object({
      ...{ from: place, to: z.array(place).nullable(), note: z.string().optional() },
      ...{ days: z.int().gt(2), share: z.number().max(0.5), on: z.iso.date(), fast: z.boolean() },
    }),
    { reused: "ref" },
  );
  const args = sampleArguments(schema);
  const from = { city: "text", unit: "C" };
  expect(args).toEqual({ from, to: [from], days: 3, share: 0.5, on: "2030-01-31", fast: false });
  expect(new Validator(schema, "2020-12").validate(args).errors).toEqual([]);
});

test("a schema that asks for endless values gets few", () => {
  const required = Array.from({ length: 1000 }, (_, index) => `n${index}`);
  const schema = { type: "object", required, additionalProperties: { $ref: "#" } };
  expect(JSON.stringify(sampleArguments(schema)).length).toBeLessThan(10_000);
});
