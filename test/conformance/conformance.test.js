import { existsSync } from "node:fs";
import { test } from "vitest";
import { supportFile } from "../support/context.js";
import { execute } from "../support/programs.js";

// `.ci/run` installs the runner, and a Node that is new enough for it.
const RUNNER = supportFile("../conformance/node_modules/.bin/conformance");
const NEW_NODE =
  Number.parseInt(process.versions.node, 10) >= 22
    ? process.execPath
    : supportFile("../../.tools/newest-node/bin/node");
const isInstalled = [RUNNER, NEW_NODE].every(existsSync);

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
  const runner = [NEW_NODE, "-r", supportFile("loopback-preload.cjs"), RUNNER, "client"];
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
