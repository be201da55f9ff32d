import { FORMATS, type Format } from "../report/formats.ts";
import type { Result } from "../result/result.ts";

export { readResult } from "../result/reading.ts";

/** A result as the text of a file. */
export async function report(result: Result, format: Format): Promise<string> {
  return FORMATS[format](result);
}
