import { response, sendJson, startScripted } from "./scripted.js";

/** A server that can answer `workers * 1000 / serviceMs` calls a second, and queues the rest. */
export async function startWorkers(workers, serviceMs, onCall = () => {}) {
  const freeMs = Array(workers).fill(0);
  return startScripted((message, out, request) => {
    const nowMs = performance.now();
    onCall(message, request);
    freeMs.push(Math.max(nowMs, freeMs.shift()) + serviceMs);
    setTimeout(() => sendJson(out, response(message.id)), freeMs.at(-1) - nowMs);
  });
}
