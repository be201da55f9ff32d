import { createServer } from "node:http2";
import { answer } from "./replies.js";

const server = createServer().on("stream", (stream) => {
  let body = "";
  stream.on("error", () => {});
  stream.on("data", (bytes) => {
    body += bytes.latin1Slice();
  });
  stream.on("end", () => {
    if (stream.destroyed) return;
    const [message] = answer(body);
    stream.respond({ ":status": message ? 200 : 202, "content-type": "application/json" });
    stream.end(message);
  });
});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
process.stdin.resume().on("end", () => process.exit());
