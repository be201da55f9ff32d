import { expect } from "vitest";
import { run } from "../../src/index.ts";
import { waiting } from "../support/concurrent.js";
import { startPython } from "../support/python.js";

const TRANSPORTS = {
  stateful: "streamable-http",
  stateless: "streamable-http",
  sse: "legacy-sse",
  stdio: "stdio",
};

for (const [kind, transport] of Object.entries(TRANSPORTS)) {
  waiting(`a ${kind} Python server counts the calls that we report`, async (context) => {
    const { target, seen } = await startPython(kind, context);
    const steps = [
      { tool: "echo", args: { message: "hello" }, expect: { contains: "hello" } },
      { tool: "slow", args: { steps: 2, gapMs: 20 } },
      { tool: "blocking", args: { ms: 5 } },
    ];
    const load = { clients: kind === "stdio" ? 1 : 2, count: 4 };
    const result = await run({ target, flows: [{ name: "each tool", steps }], load });
    expect(result.target).toMatchObject({ transport, protocolVersion: "2025-11-25" });
    expect(result.calls).toMatchObject({ total: 12, ok: 12 });
    expect(seen().calls).toBe(12);
    expect(result.verdict).toBe("pass");
  });
}
