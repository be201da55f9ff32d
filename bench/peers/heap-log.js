// Preloaded into every thread of the generator: reports the thread's live heap now and then.
import { writeSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { threadId } from "node:worker_threads";

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc");

setInterval(() => {
  collect();
  writeSync(2, `heap ${threadId} ${process.memoryUsage().heapUsed}\n`);
}, Number(process.env.HEAP_LOG_MS)).unref();
