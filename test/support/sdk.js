import { existsSync, readFileSync } from "node:fs";
import { scratch, serveHttp, supportFile } from "./context.js";
import { HANDLERS } from "./sdk-handlers.js";
import { newSeen } from "./sdk-tools.js";

/**
 * Starts an official SDK server. `before` sees each HTTP request first, and returns true to take it.
 * For stdio, `seen()` adds up what every process reported as it left.
 */
export async function startSdk(kind, { options, before, tls } = {}) {
  if (kind.endsWith("stdio")) return stdioServer(kind);
  const state = newSeen();
  const handle = HANDLERS[kind](state, options);
  const requests = [];
  const listening = await serveHttp((request, response) => {
    requests.push(request);
    if (!before?.(request, response)) void handle(request, response);
  }, tls);
  const url = `${listening.origin}/mcp`;
  return { ...listening, url, target: { url }, requests, seen: () => state };
}

function stdioServer(kind) {
  const log = scratch()("seen.jsonl");
  const seen = () => {
    const parts = existsSync(log)
      ? readFileSync(log, "utf8").trim().split("\n").map(JSON.parse)
      : [];
    const total = (key) => parts.reduce((sum, part) => sum + part[key], 0);
    const answers = parts.find((part) => part.answers)?.answers;
    return {
      calls: total("calls"),
      cancelled: total("cancelled"),
      tokens: parts.flatMap((part) => part.tokens),
      answers,
    };
  };
  return {
    target: { command: [process.execPath, supportFile("sdk-stdio.js"), kind.slice(0, 2), log] },
    seen,
  };
}
