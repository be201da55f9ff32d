import { findingOf, freePort, supportFile } from "./context.js";
import { startProgram } from "./programs.js";

/** `soak-server.js`, for the length of the test. */
export async function startServer(kind, trait, port) {
  const at = port ?? (await freePort());
  const child = await startProgram(
    [process.execPath, supportFile("soak-server.js"), at, kind, ...(trait ? [trait] : [])],
    at,
  );
  const metrics = {
    url: `http://127.0.0.1:${at}/metrics`,
    headers: { Authorization: "Bearer metrics-secret" },
  };
  return { child, port: at, target: `http://127.0.0.1:${at}/mcp`, metrics };
}

export const atSecond = (second, action) => ({
  onProgress: ({ kind, elapsedMs }) => kind === "tick" && elapsedMs === second * 1000 && action(),
});

export const statuses = (result, ...ids) => ids.map((id) => findingOf(result, id).status);
