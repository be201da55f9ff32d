// A transport of your own: one JSON-RPC message in each WebSocket frame. It needs `npm install ws`.
//
//   target:
//     module: ./websocket-transport.js
//     options: { url: "ws://127.0.0.1:3000" }
import { once } from "node:events";
import WebSocket from "ws";

/** @type {import("mcp-soak").Connect} */
export default async function connect({ options, receive, closed }) {
  const socket = new WebSocket(options.url, "mcp");
  socket.on("message", (data) => receive(data.toString()));
  socket.on("error", closed).on("close", () => closed());
  await once(socket, "open");
  return { send: (message) => socket.send(message), close: () => socket.close() };
}
