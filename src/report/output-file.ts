import { realpath, stat } from "node:fs/promises";
import { extname } from "node:path";
import { StartError } from "../core/start-error.ts";
import { replaceFile } from "../io/replace-file.ts";
import { requireWritable } from "../result/files.ts";
import type { Result } from "../result/result.ts";
import { FORMATS, type Format } from "./formats.ts";

/** Checks a path now, and returns the function that replaces the file with a result. */
export async function openOutput(file: string): Promise<(result: Result) => Promise<void>> {
  const formats = Object.keys(FORMATS) as Format[];
  const format = formats.find((one) => `.${one}` === extname(file).toLowerCase());
  if (format === undefined) {
    throw new StartError(
      `Cannot tell the format of ${file}. End its name in .${formats.join(", .")}.`,
    );
  }
  // A link is followed, so it is the folder at its far end that must take the new file.
  await requireWritable(await realpath(file).catch(() => file));
  // Renaming a draft into place would do away with a pipe or a device.
  if ((await stat(file).catch(() => undefined))?.isFile() === false)
    throw new StartError(`Cannot write ${file}: it is not a plain file. Use --json for a pipe.`);
  return async (result) => replaceFile(file, await FORMATS[format](result));
}
