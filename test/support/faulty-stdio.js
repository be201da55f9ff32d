// A stdio server that is sound except at one step. It logs the id of each process that it is or starts.
import { spawn } from "node:child_process";
import { appendFileSync, closeSync } from "node:fs";
import { createInterface } from "node:readline";
import { LINE_FAULTS, MESSAGE_FAULTS, pour, properReply } from "./faults.js";

const [fault, pidLog, step = "tools/call"] = process.argv.slice(2);
const LIFE_MS = 60_000;
const log = (pid) => appendFileSync(pidLog, `${pid}\n`);
const send = (reply) => console.log(JSON.stringify(reply));
const linger = () => setTimeout(process.exit, LIFE_MS);

let hasClosed = false;

const FAULTS = {
  ...MESSAGE_FAULTS,
  ...LINE_FAULTS,
  "endless stderr": (reply) => {
    process.stderr.write("x".repeat(500_000), () => send(reply));
    return pour(process.stderr, "x", 5);
  },
  "never reads": () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, LIFE_MS),
  "exits in mid-line": (_, out) => out.write('{"jsonrpc":', () => process.exit(3)),
  "closes its output": () => {
    linger();
    // Node cannot close it as a stream, and a second close would end the process.
    if (!hasClosed) closeSync(1);
    hasClosed = true;
  },
  "ignores SIGTERM and has a child": (reply) => {
    process.on("SIGTERM", () => {});
    linger();
    const forever = `process.on("SIGTERM", () => {}); setTimeout(() => {}, ${LIFE_MS})`;
    log(spawn(process.execPath, ["-e", forever], { stdio: "inherit" }).pid);
    send(reply);
  },
};

log(process.pid);
process.stdout.on("error", () => {});
// A flood ends with the input, as a server should.
if (fault.startsWith("endless")) process.stdin.on("end", () => process.exit());
for await (const line of createInterface(process.stdin)) {
  const message = JSON.parse(line);
  const reply = properReply(message);
  if (message.method === step)
    FAULTS[fault](reply, process.stdout, ["", "\n"], message.params?._meta?.progressToken);
  else if (message.id !== undefined && message.method) send(reply);
}
