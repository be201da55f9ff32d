// One fixed request at a steady rate on bare sockets, and no look at the reply: what pacing costs with no work of ours.
import { once } from "node:events";
import { connect } from "node:net";
import { measureAfterWarmup } from "./meter.js";
import { onTheWire } from "./request.js";

const { url, clients, rate, ...lengths } = JSON.parse(process.argv[2]);
const { hostname, port } = new URL(url);
const tally = { ok: 0, failed: 0 };
const request = Buffer.from(onTheWire(url, 1));
const onread = { buffer: Buffer.alloc(4096), callback: () => tally.ok++ };

const sockets = Array.from({ length: clients }, () =>
  connect({ host: hostname, port, noDelay: true, onread }),
);
await Promise.all(sockets.map((socket) => once(socket, "connect")));

const startMs = performance.now();
let sent = 0;
setInterval(() => {
  const due = ((performance.now() - startMs) * rate) / 1000;
  while (sent < due) sockets[sent++ % clients].write(request);
}, 1);

await measureAfterWarmup(tally, lengths);
