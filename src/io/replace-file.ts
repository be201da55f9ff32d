import { writeFile } from "node:fs/promises";
import writeFileAtomic from "write-file-atomic";

/** Leaves the old text or the whole of the new, whatever happens. */
export async function replaceFile(file: string, text: string, mode?: number): Promise<void> {
  // Past `ulimit -f`, write-file-atomic would end the process on this signal if nobody else listened.
  if (process.listenerCount("SIGXFSZ") === 0) process.on("SIGXFSZ", () => {});
  // Its own write takes a short write for a whole one, and would put half a file in place.
  await writeFileAtomic(file, "", { mode, tmpfileCreated: (draft) => writeFile(draft, text) });
}
