import { answer } from "./replies.js";

let unread = "";
process.stdin.setEncoding("latin1").on("data", (text) => {
  const lines = (unread + text).split("\n");
  unread = lines.pop();
  for (const line of lines) for (const reply of answer(line)) process.stdout.write(`${reply}\n`);
});
