import { fstatSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";
import { EXIT } from "./exit.ts";

/** Writes to stdout, and tells whether that went well. A reader that left, such as `head`, is no fault. */
export async function print(text: string): Promise<boolean> {
  const { stdout } = process;
  try {
    // To a file, the stream takes a short write on a filling disk for a whole one.
    if (fstatSync(1).isFile()) writeFileSync(1, text);
    else await promisify(stdout.write.bind(stdout))(text);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EPIPE") return true;
    reportUnwritten("to stdout", error as Error);
    return false;
  }
}

export function reportUnwritten(place: string, { message }: Error): void {
  console.error(`Cannot write ${place}: ${message}`);
  process.exitCode ||= EXIT.inconclusive;
}
