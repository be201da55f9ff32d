import type { Failure } from "../../core/failure.ts";
import { range } from "../../core/numbers.ts";
import { inLanes } from "../../core/waiting.ts";
import { serverName } from "../../mcp/handshake.ts";
import { ping } from "../../mcp/listen.ts";
import { listTools } from "../../mcp/lists.ts";
import type { CheckContext } from "../harness/context.ts";
import { couldNotProbe, fail, type Judgement, pass } from "../harness/judgement.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import { toolDifferences } from "../judges/tools.ts";
import { clientsFor, LANES, LEAST_CLIENTS } from "./sample-size.ts";

/** Whether new clients all meet the same server. */
export async function likeness(
  context: CheckContext,
  variant: ProtocolVariant,
): Promise<Judgement | undefined> {
  const names = new Set([serverName(variant, context.harness.secrets)]);
  const differences = new Set<string>();
  let met = 0;
  let obstacle: Failure | undefined;
  await inLanes(LANES, range(clientsFor(context)), async (index) => {
    const { value: client, failure } = await context.connect(variant, { freshConnections: true });
    obstacle ??= failure;
    if (client === undefined) return;
    // An uneven number of requests keeps round robin from sending each kind to one backend.
    if (index % 2 === 0) await ping(client);
    const { value: tools, failure: unlisted } = variant.tools
      ? await listTools(client.session)
      : {};
    obstacle ??= unlisted;
    await client.detector.close();
    if (tools || !variant.tools) met++;
    names.add(serverName(client, context.harness.secrets));
    if (tools && variant.tools)
      for (const one of toolDifferences(variant.tools, tools)) differences.add(one);
  });
  const faults = [
    names.size > 1 && `Instances differ in version: ${[...names].join(", ")}.`,
    differences.size > 0 &&
      `Instances differ in their tools: ${context.harness.secrets.excerpt([...differences].join(", "))}.`,
  ].filter(Boolean);
  if (faults.length > 0)
    return fail(
      faults.join(" "),
      { pattern: "different-servers" },
      "Finish or undo the roll-out, so that all run the same build.",
    );
  if (variant.hasSession) return undefined;
  return obstacle && met < LEAST_CLIENTS / 2
    ? couldNotProbe(context, obstacle)
    : pass(
        `The server keeps no sessions, and ${met} new clients all saw the same version${variant.tools ? " and tools" : ""}.`,
      );
}
