// The least that can be done: write prepared bytes, and note when any come back.
import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { onTheWire } from "./request.js";

const { url, rate, measuredS } = JSON.parse(process.argv[2]);
const { hostname, port } = new URL(url);
const request = Buffer.from(onTheWire(url, 1));

const socket = connect({ host: hostname, port, noDelay: true });
await once(socket, "connect");
let arrivedMs;
socket.on("data", () => {
  arrivedMs = performance.now();
});

const latenciesMs = [];
const startMs = performance.now();
for (let call = 0; call < rate * measuredS; call++) {
  await sleep(Math.max(1, startMs + (call * 1000) / rate - performance.now()));
  const answered = once(socket, "data");
  const sentMs = performance.now();
  socket.write(request);
  await answered;
  latenciesMs.push(arrivedMs - sentMs);
}
socket.destroy();
console.log(JSON.stringify({ p50: latenciesMs.sort((a, b) => a - b)[latenciesMs.length >> 1] }));
