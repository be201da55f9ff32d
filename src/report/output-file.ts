import { realpath, stat, writeFile } from "node:fs/promises";
import { extname } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { StartError } from "../core/start-error.ts";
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
  // Past `ulimit -f`, write-file-atomic would end the process on this signal if nobody else listened.
  if (process.listenerCount("SIGXFSZ") === 0) process.on("SIGXFSZ", () => {});
  return async (result) => {
    const text = await FORMATS[format](result);
    // Its own write takes a short write for a whole one, and would put half a file in place.
    await writeFileAtomic(file, "", { tmpfileCreated: (draft) => writeFile(draft, text) });
  };
}
