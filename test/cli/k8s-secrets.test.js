import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { k8s } from "../../src/commands/k8s.ts";
import { scratch } from "../support/context.js";

const url = "http://127.0.0.1/mcp";
const server = (...args) => ({ command: ["node", "s.js", ...args] });
const curl = (...args) => ({ url, auth: { command: ["curl", ...args] } });

function print(scenario, soak = false) {
  const file = scratch()("s.json");
  writeFileSync(file, JSON.stringify(scenario));
  return k8s(file, { shards: 1, image: "mcp-soak:test", soak }).yaml;
}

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
  { ...server(), env: { DATABASE_URL: "postgres://bob:${env.PASSWORD}@db/x?sslmode=require" } },
  server("--api-key", "${env.KEY}", "--no-auth", "--token-file", "/run/token"),
  curl("-u", "bob:${env.PASSWORD}", "-H", "Authorization: Bearer ${env.TOKEN}", url),
])("%j only names its credentials, and is printed", (target) => {
  expect(print({ target })).toContain("ConfigMap");
});

test("a soak in a pod cannot watch local processes", () => {
  expect(() => print({ target: url, watch: { pids: [process.pid] } }, true)).toThrow(
    /pids: a pod cannot see/,
  );
});
