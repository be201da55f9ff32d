import { counted } from "../core/units.ts";
import { HANDSHAKE_VERSIONS, isModern } from "../mcp/protocol.ts";
import type { Check, CheckContext } from "./harness/context.ts";
import { pass, UNREACHED, warn } from "./harness/judgement.ts";
import type { ProtocolVariant } from "./harness/variants.ts";
import { toolDifferences } from "./judges/tools.ts";

export const check: Check = async (context) => {
  const { variants, harness } = context;
  const [first] = variants;
  if (first === undefined) return UNREACHED;
  const revisions = [
    ...new Set(
      (await Promise.all(variants.map((variant) => revisionsOf(context, variant)))).flat(),
    ),
  ];
  const transports = [...new Set(variants.map(({ protocol }) => protocol.transport))];
  const evidence = { revisions, transports };
  const served = `It serves ${revisions.join(", ")}`;

  const differences = variants.flatMap(({ tools }) =>
    tools && first.tools ? toolDifferences(first.tools, tools) : [],
  );
  if (differences.length > 0) {
    const summary = `${served}, and the revisions list different tools: ${harness.secrets.excerpt(differences.join(", "))}.`;
    return warn(
      summary,
      evidence,
      "Register the same tools for every revision, or users will see what their client happens to get.",
    );
  }
  if (harness.plan.target.protocol !== undefined)
    return pass(`${served}. Others were not tried, because of --protocol.`, evidence);
  if (transports.every((transport) => transport === "legacy-sse")) {
    return warn(
      `${served}, over deprecated HTTP+SSE only.`,
      evidence,
      "Offer Streamable HTTP too, since newer clients drop this transport.",
    );
  }
  if (variants.every(({ protocol }) => isModern(protocol))) {
    return warn(
      `${served} only.`,
      evidence,
      "The official client still opens with `initialize` by default, and will be turned away.",
    );
  }
  const tools =
    first.tools && variants.every((variant) => variant.tools)
      ? `, with ${variants.length > 1 ? "the same " : ""}${counted(first.tools.length, "tool")}`
      : "";
  return pass(`${served}${tools}.`, evidence);
};

/** A server that does not know a revision answers `initialize` with another. */
async function revisionsOf(context: CheckContext, variant: ProtocolVariant): Promise<string[]> {
  const found = [variant.version];
  if (isModern(variant.protocol) || context.harness.plan.target.protocol !== undefined)
    return found;
  const { detector } = await context.probe();
  for (const version of HANDSHAKE_VERSIONS.filter((one) => one < variant.version)) {
    const { value } = await detector.open(variant.protocol.transport, version);
    if (value?.version === version) found.push(version);
  }
  await detector.close();
  return found;
}
