import { mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { planFrom } from "../../src/cli/plan.ts";
import { scratch } from "../support/context.js";

afterEach(() => vi.unstubAllEnvs());

const url = "https://mcp.example.com/mcp";
const one = (entry, key = "mcpServers") => JSON.stringify({ [key]: { docs: entry } });

function saved(name, text, others = {}) {
  const root = realpathSync(dirname(scratch()("any")));
  for (const [file, content] of Object.entries({ [name]: text, ...others })) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), content);
  }
  return { root, file: join(root, name) };
}

async function targetOf(file, flags = {}) {
  vi.stubEnv("DOCS_TOKEN", "s3cret");
  vi.stubEnv("MCP_SOAK_INPUT_DOCS_KEY", "s3cret");
  return (await planFrom(file, undefined, flags)).target;
}

const bearing = (token) => ({ Authorization: `Bearer ${token}` });
const remote = ["-y", "mcp-remote@latest", "--resource", "https://other.example.com", url, "3334"];

test.each([
  [
    ".mcp.json",
    one({ type: "http", url: `\${DOCS_URL:-${url}}`, headers: bearing("${DOCS_TOKEN}") }),
  ],
  [".cursor/mcp.json", one({ url, headers: bearing("${env:DOCS_TOKEN}") })],
  [".gemini/settings.json", one({ httpUrl: url, url: "old", headers: bearing("$DOCS_TOKEN") })],
  ["copy.json", one({ url, headers: bearing("$DOCS_TOKEN") })],
  [".vscode/mcp.json", one({ url, headers: bearing("${input:docs-key}") }, "servers")],
  [
    "settings.json",
    `\ufeff// Ours\r\n{ "mcp": { /* { */ "servers": { "docs": { "url": "${url}",\r\n"headers": { "Authorization": "Bearer s3cret", }, }, }, }, }`,
  ],
  [
    "config.toml",
    `\ufeffmodel = "x"\r\n[mcp_servers.docs]\r\nurl = "${url}" # ours\r\nbearer_token_env_var = "DOCS_TOKEN"\r\nenv_http_headers = { X-Org = "DOCS_UNSET" }`,
  ],
  [
    "claude_desktop_config.json",
    one({
      command: "npx",
      args: [...remote, "--header", "Authorization:${AUTH}"],
      env: { AUTH: "Bearer s3cret" },
    }),
  ],
])("%s gives its URL and its header", async (name, text) => {
  const target = await targetOf(saved(name, text).file);
  expect([target.url, target.headers]).toEqual([url, bearing("s3cret")]);
});

test("Windsurf reads a file, and a value that is put in is not read again", async () => {
  const { root } = saved("token", "a${env.HOME}$HOME\n");
  const headers = { "X-Key": `\${file:${join(root, "token")}}` };
  const { file } = saved("mcp_config.json", one({ serverUrl: url, headers }));
  expect((await targetOf(file)).headers).toEqual({ "X-Key": "a${env.HOME}$HOME" });
});

test("a command runs in its project, with its file of variables", async () => {
  const entry = {
    ...{ command: "node", args: ["${workspaceFolder}${/}server.js", 8] },
    ...{ envFile: "${workspaceFolder}/.env", env: { B: 2, C: null, D: "pa$SWORD" } },
  };
  const { root, file } = saved(".vscode/mcp.json", one(entry, "servers"), { ".env": 'A="1"\nB=1' });
  const { command, env, cwd } = await targetOf(file);
  expect([command, cwd]).toEqual([["node", join(root, "server.js"), "8"], root]);
  expect(env).toEqual({ A: "1", B: "2", D: "pa$SWORD" });
});

test.each([
  ["claude_desktop_config.json", one({ command: "x" }), [true, true]],
  [".mcp.json", one({ command: "x" }), [false, false]],
  [".gemini/settings.json", one({ command: "x" }), [true, false]],
  ["config.toml", '[mcp_servers.docs]\ncommand = "x"\nenv_vars = ["DOCS_TOKEN"]', [false, true]],
])("%s withholds what its client does", async (name, text, expected) => {
  vi.stubEnv("DOCS_REGION", "north");
  const { withheld } = await targetOf(saved(name, text).file);
  expect(["DOCS_TOKEN", "DOCS_REGION"].map((one) => withheld.includes(one))).toEqual(expected);
});

test("Claude Code's entry for this folder wins, and one for two others is refused", async () => {
  const at = (path, name = "docs") => ({ mcpServers: { [name]: { url: `${url}/${path}` } } });
  const projects = { [process.cwd()]: at("here"), "/a": at("a", "far"), "/b": at("b", "far") };
  const { file } = saved(".claude.json", JSON.stringify({ ...at("user"), projects }));
  expect((await targetOf(file, { server: "docs" })).url).toBe(`${url}/here`);
  await expect(targetOf(file, { server: "far" })).rejects.toThrow(
    /several folders.*in \/a.*in \/b/s,
  );
});

test("a flag replaces a header whose variable is not set", async () => {
  const { file } = saved(".mcp.json", one({ type: "sse", url, headers: bearing("${DOCS_UNSET}") }));
  await expect(targetOf(file)).rejects.toThrow(/docs: the environment variable DOCS_UNSET is not/);
  const { headers, transport } = await targetOf(file, { header: ["authorization: mine"] });
  expect([headers, transport]).toEqual([{ authorization: "mine" }, "legacy-sse"]);
});

test.each([
  ["a.json", '{"mcpServers": {\n"a": {"env": {"K": "hunter2" "L": 1}}}}', /a\.json:2:30: .*comma/],
  ["a.toml", '[mcp_servers.a]\nurl = "hunter2', /a\.toml:2: /],
  ["a.json", `{"mcpServers": ${"[".repeat(1e5)}`, /nests too deeply/],
  ["a.json", '{"mcpServers": {}}', /has no servers/],
  ["a.json", one({ command: "x", args: "hunter2" }), /docs: args must be a list/],
  ["a.json", one({ command: "x", cwd: "/no/such/folder" }), /docs: cwd: is not a folder/],
  ["a.json", one({ command: "x", disabled: true }), /--server:\n {2}docs \(a command, disabled\)/],
  ["a.json", one({ url, headersHelper: "echo hunter2" }), /headersHelper is not run/],
  ["a.json", one({ url: "${input:where}" }, "servers"), /Set MCP_SOAK_INPUT_WHERE/],
  ["a.json", one({ command: "npx", args: [...remote, "--header", "hunter2"] }), /bad name/],
])("a bad %s is refused by its cause, with no secret (%#)", async (name, text, cause) => {
  const { message } = await targetOf(saved(name, text).file).catch((error) => error);
  expect(message).toMatch(cause);
  expect(message).not.toContain("hunter2");
});

test("a scenario that mentions servers is still a scenario, and takes no --server", async () => {
  const { file } = saved(
    "a.json",
    JSON.stringify({ target: url, tool: "x", args: { servers: {} } }),
  );
  expect((await targetOf(file)).url).toBe(url);
  await expect(targetOf(file, { server: "docs" })).rejects.toThrow(/not an MCP client's config/);
  await expect(targetOf(url, { server: "docs" })).rejects.toThrow(/--server names an entry/);
});
