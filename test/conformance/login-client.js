// What the conformance runner starts for a login: the commands of a user who does as each message says.
import { inProcess } from "../support/in-process.js";
import { logIn } from "../support/logging-in.js";

const { MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT = "{}" } = process.env;
const context = JSON.parse(MCP_CONFORMANCE_CONTEXT);
const url = process.argv.at(-1);
const PATIENCE = 3;

// The runner only compares this id, and nobody fetches it.
const clientId =
  scenario === "auth/basic-cimd"
    ? "https://conformance-test.local/client-metadata.json"
    : context.client_id;
if (context.client_secret) process.env.MCP_SOAK_CLIENT_SECRET = context.client_secret;

let flags = clientId ? ["--client-id", clientId] : [];
process.exitCode = 1;
for (let logins = 0; logins < PATIENCE && process.exitCode !== 0; logins++) {
  const login = await logIn(url, flags);
  console.error(login.stderr);
  if (login.code !== 0) break;
  const run = await inProcess("run", url, "--tool", "test-tool", "-c", 1, "-n", 1, "--json");
  const output = run.stdout + run.stderr;
  console.error(output);
  const scope = /lacks the scope ([^"\\\n]+)/.exec(output)?.[1];
  flags = scope ? ["--scope", scope] : [];
  process.exitCode = run.code;
}
