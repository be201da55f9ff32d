// One fixed request and no look at the reply, through undici or a bare socket: what those cost with no work of ours.
import { once } from "node:events";
import { connect } from "node:net";
import { Client } from "undici";
import { measureAfterWarmup } from "./meter.js";
import { body, HEADERS, onTheWire } from "./request.js";

const { url, through, clients, rate, ...lengths } = JSON.parse(process.argv[2]);
const { origin, hostname, port, pathname } = new URL(url);
const tally = { ok: 0, failed: 0 };

/** Each opens a connection, and returns a way to send on it. */
const OPENERS = {
  async socket(onReply) {
    const onread = { buffer: Buffer.alloc(4096), callback: onReply };
    const socket = connect({ host: hostname, port, noDelay: true, onread });
    await once(socket, "connect");
    const request = Buffer.from(onTheWire(url, 1));
    return () => socket.write(request);
  },
  undici(onReply) {
    const client = new Client(origin, { headersTimeout: 0, bodyTimeout: 0 });
    const headers = Object.entries(HEADERS).flat();
    const request = { method: "POST", path: pathname, headers, body: body(1), blocking: false };
    const handler = {
      onConnect() {},
      onHeaders() {},
      onData() {},
      onComplete: onReply,
      onError: () => tally.failed++,
    };
    return () => client.dispatch(request, handler);
  },
};

const senders = [];
for (let nth = 0; nth < clients; nth++) {
  const onReply = () => {
    tally.ok++;
    if (!rate) senders[nth]();
  };
  senders.push(await OPENERS[through](onReply));
}

if (rate) {
  const startMs = performance.now();
  let sent = 0;
  setInterval(() => {
    const due = ((performance.now() - startMs) * rate) / 1000;
    while (sent < due) senders[sent++ % clients]();
  }, 1);
} else for (const send of senders) send();

await measureAfterWarmup(tally, lengths);
