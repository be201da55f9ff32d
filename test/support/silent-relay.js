import { connect, createServer } from "node:net";
import { listen } from "./context.js";

/** A TCP relay that forgets a connection after `idleMs` of silence or at an age of `totalMs`, and tells neither end. */
export async function startSilentRelay({ port }, { idleMs = Infinity, totalMs = Infinity }) {
  const relay = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ port, host: "127.0.0.1", noDelay: true });
    const startMs = performance.now();
    let lastMs = startMs;
    const remembers = () => performance.now() < Math.min(lastMs + idleMs, startMs + totalMs);
    const carry = (from, to) =>
      from
        .on("data", (bytes) => {
          if (!remembers()) return;
          lastMs = performance.now();
          to.write(bytes);
        })
        .on("close", () => remembers() && to.end())
        .on("error", () => {});
    carry(client, upstream);
    carry(upstream, client);
  });
  return { url: `${(await listen(relay)).origin}/mcp` };
}
