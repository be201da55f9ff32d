import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { supportFile } from "./context.js";

/** The full path of a program that a test needs. Without it the test is skipped or, in CI, fails. */
export function installed(program, { skip }) {
  const folders = [
    ...process.env.PATH.split(delimiter),
    "/usr/sbin",
    supportFile("../../.tools/bin"),
  ];
  const found = folders.map((folder) => join(folder, program)).find(existsSync);
  if (found) return found;
  if (process.env.CI) throw new Error(`${program} is not installed`);
  console.warn(`Skipped, since ${program} is not installed`);
  return skip();
}
