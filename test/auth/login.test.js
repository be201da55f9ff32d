import {
  chmodSync,
  existsSync,
  mkdirSync,
  readFileSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, vi } from "vitest";
import { loginFile } from "../../src/auth/login-folder.ts";
import { DESKTOP, startProtected } from "../support/authorization.js";
import { launch } from "../support/chromium.js";
import { alone, waiting } from "../support/concurrent.js";
import { freePort, onTestFinished, scratch, serveHttp, supportFile } from "../support/context.js";
import { inProcess } from "../support/in-process.js";
import { installed } from "../support/installed.js";
import { browse, logIn } from "../support/logging-in.js";
import { cli, execute, LAUNCHER, startProgram } from "../support/programs.js";
import { python } from "../support/python.js";

const start = (options) => startProtected("v2 modern", { lifetimeS: 600, ...options });
const ONE_CALL = ["--tool", "echo", "-c", "1", "-n", "1"];
const once = (url, ...flags) => inProcess("run", url, ...ONE_CALL, ...flags);
const saved = (url) => JSON.parse(readFileSync(loginFile(url)));
const change = (url, fields) =>
  writeFileSync(loginFile(url), JSON.stringify({ ...saved(url), ...fields }));
const expire = (url) => change(url, { issuedAt: 1, expiresAt: 2 });

async function loggedIn(options) {
  const server = await start(options);
  expect((await logIn(server.url)).code).toBe(0);
  return server;
}

waiting("two commands at once span five token lifetimes, and a third follows", async () => {
  // A slow issuer makes renewals overlap, unless they take turns.
  const onIssuerRequest = ({ url }) => url === "/token" && sleep(100);
  const { url, issued, refreshTokens, refusals } = await loggedIn({
    lifetimeS: 3,
    onIssuerRequest,
  });
  const load = ["run", url, "--tool", "echo", "-c", 2, "-R", 2, "-d", "15s", "--json"];
  const runs = await Promise.all([inProcess(...load), cli(...load, "--workers", 2)]);
  for (const { stdout, stderr } of runs) {
    expect(JSON.parse(stdout).calls).toMatchObject({ ok: 30, failed: 0 });
    expect(stderr).toContain(`Using the saved login for ${url}.`);
  }
  expect((await once(url)).code).toBe(0);
  expect(new Set(refreshTokens).size).toBeGreaterThan(5);
  expect(refusals).toEqual([]);
  expect(issued).toContain(saved(url).accessToken);
});

for (const signal of ["SIGKILL", "SIGINT"])
  waiting(`${signal} while the issuer renews a token neither loses nor reuses one`, async () => {
    let onToken;
    const onIssuerRequest = (request) => request.url === "/token" && onToken?.();
    const { url, refreshTokens, refusals } = await loggedIn({ onIssuerRequest });
    expire(url);
    const stopped = execute([process.execPath, LAUNCHER, "run", url], { detached: true });
    onToken = () => {
      onToken = undefined;
      // To its whole group, as a terminal sends it.
      process.kill(-stopped.child.pid, signal);
      return sleep(500);
    };
    expect((await stopped).code).toBe(signal === "SIGINT" ? 130 : null);
    expect([(await once(url)).code, refusals]).toEqual([0, []]);
    expect(refreshTokens).toEqual([expect.any(String), saved(url).refreshToken]);
  });

waiting("a lock that a power cut left behind is broken", async () => {
  const { url } = await loggedIn();
  const lock = `${dirname(loginFile(url))}.lock`;
  mkdirSync(lock);
  utimesSync(lock, 1, 1);
  expire(url);
  expect((await once(url)).code).toBe(0);
});

waiting("login opens a browser on an address of our own, and Chromium logs in", async (context) => {
  const browser = await launch(installed("chromium", context));
  onTestFinished(() => browser.close());
  const { url } = await start();
  const file = scratch();
  writeFileSync(file("browser"), `#!/bin/sh\necho "$@" > "$0.new" && mv "$0.new" "$0.opened"\n`);
  chmodSync(file("browser"), 0o755);
  const env = { BROWSER: file("browser") };
  const login = execute([process.execPath, LAUNCHER, "login", url], { env });
  await expect.poll(() => existsSync(file("browser.opened")), { timeout: 30_000 }).toBe(true);
  const opened = readFileSync(file("browser.opened"), "utf8").trim();
  expect(opened).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/[\da-f-]+$/);

  const page = await browser.newPage();
  await page.goto(opened);
  await page.fill("[name=user]", "someone");
  await page.click("text=Allow");
  await page.waitForSelector("text=You are logged in");
  expect(await login).toMatchObject({ code: 0, stdout: expect.stringContaining("Logged in") });
  expect((await once(url)).code).toBe(0);
});

waiting("the Python SDK's own authorization server logs in and renews", async (context) => {
  const port = await freePort();
  await startProgram([python(context), supportFile("python-login.py"), String(port)], port);
  const url = `http://127.0.0.1:${port}/mcp`;
  expect((await logIn(url)).code).toBe(0);
  expire(url);
  expect((await once(url)).code).toBe(0);
});

waiting("a 401 suggests login, the login is its owner's alone, and logout forgets it", async () => {
  const { url } = await start();
  expect((await once(url)).stderr).toContain("mcp-soak login URL");
  await logIn(url);
  const modes = [loginFile(url), dirname(loginFile(url))].map((one) => statSync(one).mode & 0o777);
  expect(modes).toEqual([0o600, 0o700]);
  expect((await once(url)).code).toBe(0);
  expect((await inProcess("logout", `${url}/`)).stdout).toContain("Logged out");
  expect(existsSync(dirname(loginFile(url)))).toBe(false);
  expect((await once(url)).stderr).toContain("mcp-soak login URL");
  expect((await inProcess("logout", url)).stdout).toContain("There is no login");
});

waiting("other commands use it, other servers never get it, and no output holds it", async () => {
  let echoes = false;
  const onRequest = ({ headers }, response) =>
    headers["content-length"] > 50_000
      ? response.writeHead(413).end()
      : echoes &&
        headers["mcp-name"] &&
        response.writeHead(500).end(`no: ${headers.authorization}`);
  const { url, issued, refreshTokens } = await loggedIn({ onRequest });
  const heard = [];
  const { origin: other } = await serveHttp(({ url, headers }, response) => {
    heard.push(`${url} ${headers.authorization}`);
    response.writeHead(401).end();
  });
  const file = scratch();
  const init = await inProcess("init", url, "-o", file("s.yaml"));
  const check = await inProcess("check", url, "--only", "connect,auth");
  const compare = await inProcess("compare", url, `${other}/mcp`);
  const direct = ["--only", "limits", "--echo-tool", "echo", "--direct", `${other}/direct`];
  expect((await inProcess("check", url, ...direct)).stderr).toContain("gets no token");
  echoes = true;
  expire(url);
  const run = await once(url, "--json", "--trace", file("trace"));
  for (const { stderr } of [init, check, compare, run]) expect(stderr).toContain("Using the saved");
  expect([init.code, check.code, run.code]).toEqual([0, 0, 1]);
  expect(run.stdout).toContain("no: Bearer ***");
  expect([...new Set(heard)]).toEqual(["/mcp undefined", "/direct undefined"]);
  expect((await once(url.replace("/mcp", "/other"))).stderr).toContain("HTTP 401");

  const k8s = await inProcess("k8s", file("s.yaml"), "--shards", 2, "--image", "image");
  expect(k8s.code).toBe(0);
  const files = ["s.yaml", "trace"].map((name) => readFileSync(file(name), "utf8"));
  const output = JSON.stringify([init, check, compare, run, k8s, files]);
  expect([...issued, ...refreshTokens].filter((token) => output.includes(token))).toEqual([]);
});

waiting("a client's config file can name the server", async () => {
  const [{ url }, config] = [await start(), scratch()(".mcp.json")];
  const mcpServers = { docs: { type: "http", url }, other: { command: "other" } };
  writeFileSync(config, JSON.stringify({ mcpServers }));
  await logIn(config, ["--server", "docs"]);
  expect((await once(config, "--server", "docs")).code).toBe(0);
  expect((await inProcess("logout", config, "--server", "docs")).stdout).toContain("Logged out");
});

waiting("credentials that are given win, but for those that login was given too", async () => {
  const { url } = await loggedIn();
  const key = ["-H", "X-Api-Key: for-the-gateway"];
  for (const flags of [["-H", "Authorization: Bearer mine"], key])
    expect((await once(url, ...flags)).stderr).toMatch(/Not using the saved login.+HTTP 401/s);
  await logIn(url, key);
  expect((await once(url, ...key)).code).toBe(0);
});

waiting("a 403 names the scope, and a login for it keeps the earlier scopes", async () => {
  const challenge = { "www-authenticate": 'Bearer error="insufficient_scope", scope="write"' };
  const onRequest = ({ headers }, response, { scopes }) =>
    headers["mcp-name"] && !scopes.has("write") && response.writeHead(403, challenge).end();
  const { url } = await loggedIn({ onRequest });
  expect((await once(url)).stdout).toContain("HTTP 403: the token lacks the scope write");
  const { address } = await logIn(url, ["--scope", "write"]);
  expect(address.searchParams.get("scope")).toBe("mcp offline_access write");
  expect((await once(url)).code).toBe(0);
});

waiting("a login that the issuer has revoked is tried once, and says what to do", async () => {
  const { url, provider, refusals } = await loggedIn();
  await (await provider.RefreshToken.find(saved(url).refreshToken)).destroy();
  expire(url);
  for (const reason of ["invalid_grant", "has expired"])
    expect((await once(url)).stderr).toMatch(new RegExp(`${reason}.+mcp-soak login`));
  expect(refusals).toHaveLength(1);
});

waiting("an issuer that is down costs neither the login nor a run with a live token", async () => {
  let isDown = false;
  const { url } = await loggedIn({
    onIssuerRequest: (_, out) => isDown && out.writeHead(503).end(),
  });
  isDown = true;
  const { expiresAt } = saved(url);
  expire(url);
  expect((await once(url)).stderr).toContain("HTTP 503");
  change(url, { expiresAt });
  expect((await once(url)).code).toBe(0);
  expect(saved(url).refreshToken).toBeDefined();
});

waiting("an issuer that quotes the refresh token does not get it shown", async () => {
  let quote;
  const onIssuerRequest = (_, out) => quote && out.writeHead(400).end(`{"error":"not ${quote}"}`);
  const { url } = await loggedIn({ onIssuerRequest });
  quote = saved(url).refreshToken;
  expire(url);
  expect((await once(url)).stderr).toContain("answered HTTP 400 not ***");
});

waiting("a login that cannot be renewed warns of a run that outlasts it", async () => {
  const { url } = await loggedIn();
  change(url, { refreshToken: undefined, expiresAt: Date.now() + 300e3 });
  expect((await once(url, "-d", "1h")).stderr).toContain("cannot be renewed, and expires in");
});

waiting("a file that cannot be used is named, and a new login replaces it", async () => {
  const { url } = await loggedIn();
  const good = saved(url);
  for (const [text, reason] of [
    [JSON.stringify({ ...good, version: 2 }), "newer mcp-soak"],
    [JSON.stringify({ ...good, server: `${url}/other` }), "another server"],
    [JSON.stringify(good).slice(0, -20), "is damaged"],
  ]) {
    writeFileSync(loginFile(url), text);
    expect((await once(url)).stderr).toMatch(new RegExp(`${loginFile(url)} .*${reason}`));
  }
  await logIn(url);
  expect((await once(url)).code).toBe(0);
});

waiting("an answer that is refused, forged or late saves nothing", async () => {
  const { url, issued } = await start();
  const withQuery = (name, value) => ({
    change: (to) => to.pathname === "/callback" && to.searchParams.set(name, value),
  });
  for (const [visit, reason, flags] of [
    [{ form: "deny=yes" }, /answered access_denied/],
    [withQuery("iss", "http://127.0.0.1/other"), /may not be from/],
    [withQuery("state", "other"), /another `state`.+did not come back/s, ["--timeout", "4s"]],
  ]) {
    const { code, stderr } = await logIn(url, flags, (address) => browse(address, visit));
    expect([code, stderr]).toEqual([2, expect.stringMatching(reason)]);
  }
  expect([issued, existsSync(loginFile(url))]).toEqual([[], false]);
});

waiting("a login that cannot begin says why, and shows no address", async () => {
  const serving = async (metadata) => {
    const { origin } = await serveHttp(({ url }, response) => {
      if (!url.endsWith("/oauth-authorization-server")) return response.writeHead(401).end();
      const sound = {
        token_endpoint: `${origin}/token`,
        code_challenge_methods_supported: ["S256"],
      };
      return response.end(JSON.stringify({ issuer: origin, ...sound, ...metadata }));
    });
    return origin;
  };
  const { origin: open } = await serveHttp((_, response) => response.end());
  const given = ["--client-id", "given"];
  for (const [url, reason, flags] of [
    [open, "asks for no login"],
    [open, "--redirect-uri: must be on this machine", ["--redirect-uri", "https://example.com/"]],
    [await serving({}), "give it with --client-id"],
    [await serving({ code_challenge_methods_supported: ["plain"] }), "PKCE with S256"],
    [await serving({ authorization_endpoint: "file:///x" }), "not an HTTP URL", given],
  ]) {
    const { code, stderr, address } = await logIn(url, flags);
    expect([code, address, stderr]).toEqual([2, undefined, expect.stringContaining(reason)]);
  }
});

alone("a given client is used with its secret and redirect, and remembered", async () => {
  const { url } = await start();
  const redirect = `http://127.0.0.1:${await freePort()}/signed-in`;
  vi.stubEnv("MCP_SOAK_CLIENT_SECRET", DESKTOP.clientSecret);
  const first = await logIn(url, ["--client-id", DESKTOP.clientId, "--redirect-uri", redirect]);
  vi.unstubAllEnvs();
  for (const { code, address } of [first, await logIn(url)])
    expect([code, address.searchParams.get("client_id")]).toEqual([0, DESKTOP.clientId]);
  expire(url);
  expect((await once(url)).code).toBe(0);
});
