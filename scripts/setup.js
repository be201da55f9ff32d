// Installs and builds whatever is missing or out of date. It needs nothing but Node and npm.
import { execSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";

const changedMs = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
// Its output goes to stderr, which leaves stdout to the job that follows.
const run = (command) => execSync(command, { stdio: ["ignore", 2, 2] });

const INSTALLED = "node_modules/.package-lock.json";
if (
  changedMs("package-lock.json") > changedMs(INSTALLED) ||
  !changedMs("node_modules/typescript")
) {
  run("npm ci --include=dev --ignore-scripts --no-audit --no-fund");
}

const sources = readdirSync("src", { recursive: true }).map((file) => join("src", file));
const newestMs = Math.max(...[...sources, "src", INSTALLED, "scripts/build.js"].map(changedMs));
if (newestMs > changedMs("dist/schemas/result.json")) run("node scripts/build.js");
