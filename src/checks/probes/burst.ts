import { randomUUID } from "node:crypto";
import { range } from "../../core/numbers.ts";
import type { Outcome } from "../../mcp/handshake.ts";
import type { CheckContext } from "../harness/context.ts";
import type { ToolUse } from "../harness/plan.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import type { Burst } from "../judges/company.ts";
import { replyOf, saying } from "./echo.ts";
import { callTool } from "./tool-call.ts";

/** Few enough for any server that is meant to have users, and enough to show a queue. */
const CALLS = 6;
/** Two calls overlap in each session. A stdio server has one client, which makes them all. */
const HTTP_CLIENTS = 3;

/** Makes equal calls at once, in one session and across sessions. `aloneMs` is what one takes by itself. */
export async function callAtOnce(
  context: CheckContext,
  variant: ProtocolVariant,
  use: ToolUse,
  aloneMs: number,
): Promise<Outcome<Burst>> {
  const { value: clients, failure } = await context.connectSeveral(
    variant,
    context.isHttp ? HTTP_CLIENTS : 1,
    // Long enough for a server that takes them in turn.
    { timeoutMs: context.patienceMs + (CALLS + 1) * aloneMs },
  );
  if (failure !== undefined) return { failure };
  const marks = range(CALLS).map(() => randomUUID());
  const startMs = performance.now();
  const calls = await Promise.all(
    marks.map(async (mark, at) => {
      const client = clients[at % clients.length] ?? clients[0];
      const marked = use === context.tools.echo ? saying(use, mark) : use;
      return (await callTool(context, client, marked)).call;
    }),
  );
  const tookMs = performance.now() - startMs;
  await Promise.all(clients.map(({ detector }) => detector.close()));
  // A reply that reaches another client is for `isolation` to find.
  const crossed = calls
    .map(replyOf)
    .filter((reply, at) =>
      marks.some(
        (mark, other) =>
          other !== at && (other - at) % clients.length === 0 && reply.includes(mark),
      ),
    );
  const failures = calls.flatMap((call) => call.failure ?? []);
  return { value: { calls: CALLS, aloneMs, tookMs, failures, crossed: crossed.length } };
}
