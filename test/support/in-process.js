// The command line without the cost of a process. Signals and real pipes need `cli` in programs.js.
import { AsyncLocalStorage } from "node:async_hooks";
import { createRequire } from "node:module";
import { format } from "node:util";

// Loaded by Node itself, which is quicker than by way of Vite.
const { main } = createRequire(import.meta.url)("../../dist/cli/main.js");

const running = new AsyncLocalStorage();

/** Sends what a command writes to its own record, even while others run beside it. */
function divert(owner, method, stream, textOf) {
  const original = owner[method].bind(owner);
  owner[method] = (...args) => {
    const record = running.getStore();
    if (record === undefined) return original(...args);
    record[stream] += textOf(...args);
    if (owner !== console) args.findLast((one) => typeof one === "function")?.();
    return true;
  };
}
for (const [method, stream] of [
  ["log", "stdout"],
  ["error", "stderr"],
]) {
  divert(console, method, stream, (...args) => `${format(...args)}\n`);
  divert(process[stream].setMaxListeners(0), "write", stream, String);
}

// Node does not let `exitCode` be redefined, so the commands get a `process` that has one each.
const real = process;
globalThis.process = new Proxy(real, {
  get: (_, key) => (key === "exitCode" ? running.getStore()?.code : real[key]),
  set(_, key, value) {
    const record = key === "exitCode" && running.getStore();
    return Reflect.set(record || real, record ? "code" : key, value);
  },
});

export async function inProcess(...argv) {
  const record = { code: 0, stdout: "", stderr: "" };
  await running.run(record, main, argv.map(String));
  return record;
}
