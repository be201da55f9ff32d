// What the simulation has no wire for: real streams, statuses and cut connections, and several threads.
import { expect } from "vitest";
import { waiting } from "../support/concurrent.js";
import { findingOf } from "../support/context.js";
import { inProcess } from "../support/in-process.js";
import { event, openStream, response, sendJson, startScripted } from "../support/scripted.js";
import { startSdk } from "../support/sdk.js";

const run = async (...argv) => JSON.parse((await inProcess("run", ...argv, "--json")).stdout);
const patternIn = (result) => findingOf(result, "failure-pattern");

waiting("replies over a limit are cut, in a run of two threads", async () => {
  const { url } = await startScripted(({ id, params }, out) => {
    const reply = response(id, {
      content: [{ type: "text", text: "x".repeat(params.arguments.bytes) }],
    });
    if (reply.length > 64 * 1024) out.destroy();
    else openStream(out).end(event(reply));
  });
  const args = '{"bytes":"${random(1, 120000)}"}';
  const flags = ["-n", 200, "-c", 2, "--workers", 2, "--seed", 1];
  expect(patternIn(await run(url, "--tool", "work", "--args", args, ...flags))).toMatchObject({
    status: "warn",
    summary: expect.stringMatching(/^No reply over 6[0-4](\.\d)? KB arrived\./),
    evidence: { cause: "reply-size" },
  });
});

waiting("where every call fails, only a status that says so blames the size", async () => {
  const patternWith = async (status) => {
    const { url } = await startScripted((_, out) => sendJson(out, "{}", status));
    return patternIn(await run(url, "--tool", "work", "--args", '{"a":"${text(20KB)}"}', "-n", 30));
  };
  expect((await patternWith(413)).evidence.cause).toBe("request-size");
  expect(await patternWith(500)).toBeUndefined();
});

waiting("open streams take all of a platform's slots, and fewer clients do not", async () => {
  let streams = 0;
  const before = ({ method }, out) => {
    if (method === "DELETE") return false;
    if (streams >= 24) return Boolean(out.writeHead(503).end());
    if (method !== "GET") return false;
    streams++;
    out.on("close", () => streams--);
    return openStream(out).write(": open\n\n");
  };
  const { url } = await startSdk("v2 sessions", { before });
  const patternWith = async (clients) =>
    patternIn(await run(url, "--tool", "echo", "-c", clients, "-R", 20, "-d", "1s"));
  expect(await patternWith(10)).toBeUndefined();
  expect((await patternWith(60)).summary).toMatch(/^Requests failed once 2[0-4] streams were open/);
});
