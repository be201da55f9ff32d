import { formatMs } from "../../core/units.ts";
import { within } from "../../core/waiting.ts";
import type { CheckContext } from "../harness/context.ts";
import { type Judgement, pass, warn } from "../harness/judgement.ts";
import type { ProtocolVariant } from "../harness/variants.ts";

/** The official clients send SIGTERM after 2 s. The rest allows for a busy machine. */
const EXIT_MS = 3000;

/** Whether a stdio server exits when its client goes away. */
export async function endOfInput(
  context: CheckContext,
  variant: ProtocolVariant,
): Promise<Judgement | undefined> {
  if (context.harness.plan.target.kind !== "stdio") return undefined;
  const { value: client } = await context.connect(variant);
  const exit = client?.session.transport.endInput?.();
  if (exit === undefined) return undefined;
  if (await within(EXIT_MS, exit)) return pass("The server exits when its stdin closes.");
  return warn(
    `The server was still running ${formatMs(EXIT_MS)} after its stdin closed, and had to be killed. A client that crashes leaves it behind.`,
    { fault: "outlives-stdin" },
    'Exit at the end of stdin. In Node: `process.stdin.on("end", () => process.exit())`. A timer or a pool keeps a process alive otherwise.',
  );
}
