import { expect, test } from "vitest";
import { range } from "../../src/core/numbers.ts";
import { ReplyValidator } from "../../src/mcp/reply-validator.ts";

const SECONDS = 10;
const replyWith = (data) => ({
  jsonrpc: "2.0",
  id: 1,
  result: { content: [{ type: "image", mimeType: "image/png", data }] },
});

test.each([
  [50, 1],
  [200, 0.9],
  [2000, 0.8],
])(
  "at %s calls a second, a wrong value in one reply of 47 is counted at least %s of the time",
  async (perSecond, leastShare) => {
    const validator = new ReplyValidator("2025-11-25", "tools/call", undefined);
    await validator.prepare();
    const isWrong = (n) => n % 47 === 46;
    const calls = range(SECONDS * perSecond);
    const refused = calls.filter((n) => {
      const reply = replyWith(isWrong(n) ? "data:,x" : "AAAA");
      return validator.refusal(reply, JSON.stringify(reply), (1000 * n) / perSecond);
    });
    expect(refused.every(isWrong)).toBe(true);
    expect(refused.length / calls.filter(isWrong).length).toBeGreaterThanOrEqual(leastShare);
  },
);
