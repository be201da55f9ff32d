import { extname } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { StartError } from "../core/start-error.ts";
import { requireWritable } from "../result/files.ts";
import type { Result } from "../result/result.ts";

type Render = (result: Result) => string | Promise<string>;

export const renderJson = (result: Result): string => `${JSON.stringify(result)}\n`;

const FORMATS = new Map<string, Render>([[".json", renderJson]]);

/** Checks a path now, and returns the function that replaces the file with a result. */
export async function openOutput(file: string): Promise<(result: Result) => Promise<void>> {
  const render = FORMATS.get(extname(file).toLowerCase());
  if (render === undefined) {
    throw new StartError(
      `Cannot tell the format of ${file}. End its name in ${[...FORMATS.keys()].join(", ")}.`,
    );
  }
  await requireWritable(file);
  return async (result) => writeFileAtomic(file, await render(result));
}
