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

const LOGINS = [
  ...[
    "scope-step-up",
    "metadata-default",
    "metadata-var1",
    "metadata-var2",
    "metadata-var3",
    "basic-cimd",
    "scope-from-www-authenticate",
    "scope-from-scopes-supported",
    "scope-omitted-when-undefined",
    "scope-retry-limit",
    "token-endpoint-auth-basic",
    "token-endpoint-auth-post",
    "token-endpoint-auth-none",
    "pre-registration",
    "resource-mismatch",
    "offline-access-scope",
    "offline-access-not-supported",
    "authorization-server-migration",
    "iss-supported",
    "iss-not-advertised",
    "iss-supported-missing",
    "iss-wrong-issuer",
    "iss-unexpected",
    "iss-normalized",
    "metadata-issuer-mismatch",
  ].map((name) => [name, "2026-07-28"]),
  ["scope-step-up", "2025-11-25"],
  ["2025-03-26-oauth-metadata-backcompat", "2025-03-26"],
  ["2025-03-26-oauth-endpoint-fallback", "2025-03-26"],
].map(([name, version]) => [`auth/${name}`, version, "login-client.js"]);

const CALLS = [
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
];

/** Each takes over a CPU-second, so only the first of a kind is run outside CI. */
const SCENARIOS = [CALLS, LOGINS].flatMap((all) => (process.env.CI ? all : all.slice(0, 1)));

test.skipIf(!isInstalled && !process.env.CI).for(SCENARIOS)(
  "the official scenario %s passes on %s",
  async ([scenario, version, file = "client.js"], { expect }) => {
    const runner = [NEW_NODE, "-r", supportFile("loopback-preload.cjs"), RUNNER, "client"];
    const client = `${process.execPath} ${supportFile(`../conformance/${file}`)}`;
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
  },
);
