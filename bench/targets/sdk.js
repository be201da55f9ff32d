// The built-in server, which is the official SDK's transports around a few small tools.
import { serveHttp } from "../../dist/demo/server.js";

console.log((await serveHttp("127.0.0.1", 0)).origin);
process.stdin.resume().on("end", () => process.exit());
