// A stdio server that repeats its arguments, its environment and each request, and then crashes.
import { createInterface } from "node:readline";
import { BAD_MESSAGES, echoOf, routine } from "./planted.js";

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const given = JSON.stringify([process.argv, process.env]);

let calls = 0;
console.log(echoOf(given));
for await (const line of createInterface(process.stdin)) {
  const message = JSON.parse(line);
  const { id, method } = message;
  const echo = echoOf(given + line);
  const result = routine(message, echo);
  if (id === undefined) continue;
  if (result) send({ id, result });
  else if (method !== "tools/call") send({ id, error: { code: -32601, message: echo } });
  else if (calls === BAD_MESSAGES.length) throw new Error(echo);
  else send(BAD_MESSAGES[calls++](id, echo));
}
