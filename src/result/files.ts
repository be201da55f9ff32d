import { access, constants, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { StartError } from "../core/start-error.ts";

/** Refuses a path before the run, so that no measurement is lost to it afterwards. */
export async function requireWritable(file: string): Promise<void> {
  const existing = await stat(file).catch(() => undefined);
  if (existing?.isDirectory()) throw new StartError(`Cannot write ${file}: it is a folder.`);
  try {
    await access(`${dirname(file)}/.`, constants.W_OK);
    if (existing) await access(file, constants.W_OK);
  } catch (error) {
    const isMissing = /^ENO(ENT|TDIR)$/.test((error as NodeJS.ErrnoException).code ?? "");
    const cause = isMissing ? `there is no folder ${dirname(file)}` : (error as Error).message;
    throw new StartError(`Cannot write ${file}: ${cause}.`);
  }
}
