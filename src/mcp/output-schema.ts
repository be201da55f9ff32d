import { isObject, type JsonObject } from "../core/json.ts";
import type { Tool } from "./lists.ts";
import { MODERN_VERSION } from "./protocol.ts";
import type { Objection } from "./result-judge.ts";
import { inTime, isOutOfTime, mayBeSlow } from "./slow-schemas.ts";

/** A tool's `outputSchema`, applied as the official clients apply it. The words may quote the server. */
export interface OutputSchema {
  /** To the schema itself. */
  objection: Objection | undefined;
  /** Applying it costs little beside parsing the reply. */
  isQuick: boolean;
  /** Why they would refuse a result that is no error. */
  misfit(result: JsonObject): string | undefined;
}

/** Undefined for a tool that declares none. The engines are loaded only when one is needed. */
export async function outputSchemaOf(
  { outputSchema: schema }: Tool,
  version: string,
): Promise<OutputSchema | undefined> {
  if (!isObject(schema)) return undefined;
  const { compile, compileAsDraft7, grammarProblem } = await import("./official/validators.ts");
  const engines = version === MODERN_VERSION ? [compile] : [compileAsDraft7, compile];
  const needsLimit = mayBeSlow(schema);
  let hasGivenUp = false;
  /** What is too slow or too deep for us is not held against the server. */
  const limited = <T>(job: () => T): T | undefined => {
    try {
      return hasGivenUp ? undefined : needsLimit ? inTime(job) : job();
    } catch (error) {
      hasGivenUp = isOutOfTime(error);
      if (hasGivenUp || error instanceof RangeError) return undefined;
      throw error;
    }
  };
  try {
    const validators = limited(() => engines.map((engine) => engine(schema))) ?? [];
    const flaw = version === MODERN_VERSION ? undefined : limited(() => grammarProblem(schema));
    if (flaw !== undefined)
      return unusable("python-sdk", `the outputSchema is not a schema: ${flaw}`);
    const firstMisfit = (value: unknown) => {
      for (const validate of validators) {
        const misfit = validate(value);
        if (misfit !== undefined)
          return `structuredContent does not fit the outputSchema: ${misfit}`;
      }
      return undefined;
    };
    return {
      objection: undefined,
      isQuick: !needsLimit && !JSON.stringify(schema).includes('"format"'),
      misfit: ({ structuredContent }) =>
        structuredContent === undefined
          ? "the tool has an outputSchema, and the result has no structuredContent"
          : limited(() => firstMisfit(structuredContent)),
    };
  } catch (error) {
    return unusable(
      "typescript-sdk",
      `the outputSchema cannot be compiled: ${(error as Error).message}`,
    );
  }
}

const unusable = (client: Objection["client"], words: string): OutputSchema => ({
  objection: { client, words },
  isQuick: true,
  misfit: () => words,
});
