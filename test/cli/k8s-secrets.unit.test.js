import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { k8s } from "../../src/commands/k8s.ts";
import { scratch } from "../support/context.js";

const FLAGS = { shards: 1, image: "mcp-soak:test" };
const url = "http://127.0.0.1/mcp";
const server = (...args) => ({ command: ["node", "s.js", ...args] });
const curl = (...args) => ({ url, auth: { command: ["curl", ...args] } });

function manifestOf(scenario, flags = {}, files = {}) {
  const file = scratch();
  for (const [name, text] of Object.entries({ "s.json": JSON.stringify(scenario), ...files }))
    writeFileSync(file(name), text);
  return k8s(file("s.json"), { ...FLAGS, ...flags });
}

const print = (...args) => manifestOf(...args).yaml;

test.each([
  { url: "https://bob:private@${env.HOST}/mcp" },
  { url: "https://private:@${env.HOST}:${env.PORT}/mcp" },
  { url: "${env.BASE}/mcp?api_key=private" },
  { url: "${env.BASE}/mcp?k=private" },
  { url: "${env.BASE}/Private0123456789/mcp" },
  { url, proxy: "http://bob:private@${env.PROXY}:3128" },
  { url, headers: { "X-Api-Key": 123456789012 } },
  { ...server(), env: { DATABASE_URL: "postgres://bob:private@db/x" } },
  { ...server(), env: { DATABASE_URL: "postgres://db/x?password=private" } },
  server("--api-key", "private"),
  server("--api-key=private"),
  { ...server(), env: { DB_PASSWORD: 1234 } },
  { ...server(), env: { TOKEN_FOR_CI: "private-value" } },
  server("--id=Private0123456789"),
  server("--header", "Authorization: Bearer private"),
  curl("-u", "bob:private", url),
  curl("-d", "client_secret=private", url),
])("the credential in %j is refused", (target) => {
  expect(() => print({ target })).toThrow(/^(?!.*private).*holds a secret/is);
});

test.each([
  { url: "https://bob:${env.PASSWORD}@${env.HOST}:${env.PORT}/mcp?key=${env.KEY}" },
  { url: "${env.BASE}/mcp", headers: { Authorization: "Bearer ${env.TOKEN}", "X-Version": 2 } },
  { url: "http://127.0.0.1:8080/@team/mcp" },
  "${env.URL}",
  {
    ...server(),
    env: { MAX_TOKENS: 4096, SESSION_TTL: "30m", AUTH_ENABLED: "true", AUTHOR: "A. Lee" },
  },
  server(
    "--transport=stdio",
    "--max-tokens",
    100000,
    "mcp-server-sequential-thinking",
    "git@1.22.333",
  ),
  { ...server(), env: { DATABASE_URL: "postgres://bob:${env.PASSWORD}@db/x?sslmode=require" } },
  server("--api-key", "${env.KEY}", "--no-auth", "--token-file", "/run/token"),
  curl("-u", "bob:${env.PASSWORD}", "-H", "Authorization: Bearer ${env.TOKEN}", url),
])("%j only names its credentials, and is printed", (target) => {
  expect(print({ target })).toContain("ConfigMap");
});

const calling = (args, more) => ({ target: url, tool: "t", args, ...more });
const withRows = (file) => calling({ city: "${rows.city}" }, { data: { rows: file } });

test.each([
  [calling({ login: { password: "private" } }), {}, /password: holds a secret/],
  [{ target: `${url}?key=private` }, {}, /target: holds a secret/],
  [
    { target: { url, auth: { clientId: "a", clientSecret: "private" } } },
    {},
    /clientSecret: holds/,
  ],
  [{ target: url, watch: { pids: [process.pid] } }, { soak: true }, /pids: a pod cannot see/],
  [{ target: `${url}?key=\${env.UNSET}`, load: { clients: 1 } }, { shards: 2 }, /^.*than shards$/],
  [withRows("${env.UNSET}"), {}, /^.*data.rows: must be a plain path.*$/],
  [{ target: { url, cacert: "none.pem" } }, {}, /cacert: there is no file/],
  [{ target: url }, { startAt: "2020-01-01T00:00:00Z" }, /has passed/],
])("%j with %j is refused", (scenario, flags, message) => {
  expect(() => print(scenario, flags)).toThrow(message);
  expect(() => print(scenario, flags)).not.toThrow(/private/);
});

test("a data file with a column of passwords goes into the Secret, even if that is not used", () => {
  const files = { "rows.csv": "city,Password\nBern,private\n" };
  const { yaml, secret } = manifestOf(withRows("rows.csv"), {}, files);
  expect([yaml.includes("private"), Object.keys(secret.files)]).toEqual([false, ["1-rows.csv"]]);
});

test.each([
  ["city", /files for the ConfigMap are 1.2 MB/],
  ["token", /files for the Secret are 1.2 MB/],
])("files with the column %s are refused past 1 MB together", (column, message) => {
  const text = `${column}\n${"x".repeat(0.6 * 2 ** 20)}\n`;
  const scenario = { target: url, data: { a: "a.csv", b: "b.csv" } };
  expect(() => print(scenario, {}, { "a.csv": text, "b.csv": text })).toThrow(message);
});

test("a pod keeps its own index, and the scenario's number of threads", () => {
  const args = { pod: "${env.JOB_COMPLETION_INDEX}", team: "${env.TEAM}", issueKey: "AB-1" };
  const { yaml, secret } = manifestOf(calling(args, { load: { workers: 3 } }), { secret: "a.b" });
  expect(secret).toMatchObject({ name: "a.b", variables: ["TEAM"] });
  expect(yaml).toMatch(/--workers\s+- "3"/);
});
