import { execSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("..", import.meta.url));

export const INSTALLED = "node_modules/.package-lock.json";
/** The build writes this file last. */
const BUILT = "dist/schemas/result.json";
const BUILD_INPUTS = ["src", INSTALLED, "package.json", "tsconfig.json", "scripts/build.js"];

export const changedMs = (path) =>
  statSync(join(ROOT, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** Its output goes to stderr, which leaves stdout to the job that follows. */
export const run = (command) => execSync(command, { cwd: ROOT, stdio: ["ignore", 2, 2] });

export function buildIfStale() {
  // Folders count too, since removing a file changes only its folder.
  const sources = readdirSync(join(ROOT, "src"), { recursive: true }).map((file) => `src/${file}`);
  if (Math.max(...[...sources, ...BUILD_INPUTS].map(changedMs)) > changedMs(BUILT))
    run("node scripts/build.js");
}
