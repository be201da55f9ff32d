import type { IncomingMessage, ServerResponse } from "node:http";
import { BUILT_IN } from "../core/built-in.ts";

const PROTECTIVE = /^(x-accel-buffering|cache-control)$/i;
const MIN_HEARTBEAT_MS = 50;

/** Lets `check` see how a proxy treats a server that is less careful than the SDK, or more talkative. */
export function shapeStream({ headers }: IncomingMessage, response: ServerResponse): void {
  if (!(BUILT_IN.bareHeader in headers)) return;
  const writeHead = response.writeHead.bind(response);
  const write = response.write.bind(response);
  const heartbeatMs = Number(headers[BUILT_IN.heartbeatHeader]);

  Object.assign(response, {
    writeHead(status: number, given: Record<string, string> = {}) {
      const kept = Object.entries(given).filter(([name]) => !PROTECTIVE.test(name));
      if (
        heartbeatMs >= MIN_HEARTBEAT_MS &&
        Object.values(given).some((value) => /event-stream/.test(value))
      ) {
        const timer = setInterval(
          () => response.writableEnded || write(": heartbeat\n\n"),
          heartbeatMs,
        );
        response.once("close", () => clearInterval(timer));
      }
      return writeHead(status, Object.fromEntries(kept));
    },
    write: (chunk: string | Uint8Array) =>
      Buffer.from(chunk.slice(0, 1)).toString() === ":" || write(chunk),
  });
}
