import { existsSync } from "node:fs";
import { test } from "vitest";
import { supportFile } from "../support/context.js";
import { execute } from "../support/programs.js";

const program = (name) => supportFile(`../conformance/node_modules/.bin/${name}`);
const isInstalled = existsSync(program("conformance"));

// `npm ci --prefix test/conformance` installs the runner. CI always does.
test
  .skipIf(!isInstalled && !process.env.CI)
  .for([
    ["initialize", "2025-11-25"],
    ["tools_call", "2025-06-18"],
    ["tools_call", "2025-11-25"],
    ["tools_call", "2026-07-28"],
    ["sse-retry", "2025-11-25"],
    ["elicitation-sep1034-client-defaults", "2025-11-25"],
    ["request-metadata", "2026-07-28"],
    ["http-standard-headers", "2026-07-28"],
    ["http-custom-headers", "2026-07-28"],
    ["http-invalid-tool-headers", "2026-07-28"],
    ["sep-2322-client-request-state", "2026-07-28"],
    ["json-schema-ref-no-deref", "2026-07-28"],
    ["auth/client-credentials-basic"],
    ["auth/client-credentials-jwt"],
  ])("the official scenario %s passes on %s", async ([scenario, version], { expect }) => {
  const runner = [
    program("node"),
    "-r",
    supportFile("loopback-preload.cjs"),
    program("conformance"),
    "client",
  ];
  const client = `${process.execPath} ${supportFile("../conformance/client.js")}`;
  const options = [
    "--command",
    client,
    "--scenario",
    scenario,
    ...(version ? ["--spec-version", version] : []),
  ];
  const { code, stdout, stderr } = await execute([...runner, ...options]);
  expect(stdout + stderr).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed/);
  expect(code, stdout + stderr).toBe(0);
});
