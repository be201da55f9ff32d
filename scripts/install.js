// Installs the packages, if they are missing or out of date. It needs nothing but Node and npm.
import { changedMs, INSTALLED, run } from "./freshness.js";

if (changedMs("package-lock.json") > changedMs(INSTALLED) || !changedMs("node_modules/typescript"))
  run("npm ci --include=dev --ignore-scripts --no-audit --no-fund");
