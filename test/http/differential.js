// Gives the same reads to our connection and to undici, and says what each made of them.
import { Duplex } from "node:stream";
import { setImmediate as turn } from "node:timers/promises";
import { Client } from "undici";
import { Http1Connection } from "../../src/http/http1-connection.ts";
import { InvalidResponse } from "../../src/http/response-parser.ts";

/** A socket on which we decide where each read ends. */
function scriptedSocket() {
  const { promise: written, resolve } = withResolvers();
  const socket = new Duplex({ read() {}, write: (_bytes, _encoding, done) => done(resolve()) });
  return { written, socket: Object.assign(socket, { ref() {}, unref() {} }) };
}

function withResolvers() {
  let resolve;
  const promise = new Promise((given) => {
    resolve = given;
  });
  return { promise, resolve };
}

/**
 * `outcome` is "whole", "refused" while the connection was still open, or "cut" by its end.
 * `isKept` says that the connection would have carried another request.
 */
async function observe(reads, startRequest) {
  const { socket, written } = scriptedSocket();
  const seen = { status: undefined, headers: undefined, body: "", outcome: undefined };
  const over = withResolvers();
  let hasEnded = false;
  const cleanUp = startRequest(socket, {
    head(status, entries) {
      seen.status = status;
      seen.headers = entries.toSorted(([a], [b]) => (a < b ? -1 : Number(a > b)));
    },
    data(bytes) {
      seen.body += bytes.toString("latin1");
    },
    end(error) {
      const failure = hasEnded ? "cut" : "refused";
      seen.outcome = error ? failure : "whole";
      over.resolve();
    },
  });
  await written;
  await turn();
  for (const read of reads) {
    if (!socket.destroyed) socket.push(Buffer.from(read, "latin1"));
    await turn();
  }
  const isKept = seen.outcome === "whole" && !socket.destroyed;
  hasEnded = true;
  socket.push(null);
  await over.promise;
  await cleanUp();
  return { ...seen, isKept };
}

export const byUs = (reads) =>
  observe(reads, (socket, hear) => {
    const dialer = { dial: async () => socket, hangUp: () => socket.destroy() };
    const connection = new Http1Connection({ onIdle() {}, onGone() {} }, dialer);
    connection.carry({
      onReady: () => connection.write("POST / HTTP/1.1\r\n", "{}", false),
      onRead({ head, body, isComplete, error }) {
        if (head) hear.head(head.status, head.headers.entries());
        if (body) hear.data(body);
        if (error && !(error instanceof InvalidResponse)) throw error;
        if (error || isComplete) hear.end(error);
        return true;
      },
      onClosed: hear.end,
    });
    return () => connection.close();
  });

export const byUndici = (reads) =>
  observe(reads, (socket, hear) => {
    const connect = (_, done) => queueMicrotask(() => done(null, socket));
    const client = new Client("http://127.0.0.1", { connect, headersTimeout: 0, bodyTimeout: 0 });
    client.dispatch(
      { method: "POST", path: "/", body: "{}" },
      {
        onRequestStart() {},
        onResponseStart(_, status, headers) {
          // As fetch does, we leave out the blanks around a value.
          const entries = Object.entries(headers).flatMap(([name, values]) =>
            [values].flat().map((value) => [name, value.replace(/^[ \t]+|[ \t]+$/g, "")]),
          );
          if (status >= 200) hear.head(status, entries);
        },
        onResponseData: (_, bytes) => hear.data(bytes),
        onResponseEnd: () => hear.end(),
        onResponseError: (_, error) => hear.end(error),
      },
    );
    return () => client.destroy();
  });
