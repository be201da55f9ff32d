import { AsyncLocalStorage } from "node:async_hooks";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
// biome-ignore lint/style/noRestrictedImports: this is the one place that wraps it.
import { onTestFinished as onLatestTestFinished } from "vitest";

/** The context of the test that is running, where several run side by side. */
export const runningTest = new AsyncLocalStorage();

/** Vitest's own cannot tell concurrent tests apart, and would stop one test's server after another. */
export const onTestFinished = (cleanUp) =>
  (runningTest.getStore()?.onTestFinished ?? onLatestTestFinished)(cleanUp);

export const supportFile = (name) => fileURLToPath(new URL(name, import.meta.url));

/** A folder that lasts as long as the test. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "mcp-soak-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return (name = "") => join(folder, name);
}

/** Puts a server on a loopback port for the length of the test. */
export async function listen(server, scheme = "http", wantedPort = 0) {
  const sockets = new Set();
  server.on("connection", (socket) =>
    sockets.add(socket.once("close", () => sockets.delete(socket))),
  );
  await once(server.listen(wantedPort, "127.0.0.1"), "listening");
  const stop = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(stop);
  const { port } = server.address();
  return { origin: `${scheme}://127.0.0.1:${port}`, port, server, stop };
}

export const serveHttp = (handler, tls, port) =>
  listen(tls ? createTlsServer(tls, handler) : createServer(handler), tls ? "https" : "http", port);

export async function freePort() {
  const { port, stop } = await serveHttp(() => {});
  stop();
  return port;
}

export const findingOf = (result, id) => result.findings.find((finding) => finding.id === id);

export const failureCounts = ({ failures }) =>
  Object.fromEntries(Object.entries(failures).map(([kind, { count }]) => [kind, count]));
