import { counted } from "../core/units.ts";
import { HANDSHAKE_VERSIONS, isModern } from "../mcp/protocol.ts";
import { type Check, pass, UNREACHED, warn } from "./check.ts";
import { toolDifferences } from "./judges/tools.ts";
import type { Subject } from "./subject.ts";
import type { Way } from "./ways.ts";

export const check: Check = async (subject) => {
  const { ways, lab } = subject;
  const [first] = ways;
  if (first === undefined) return UNREACHED;
  const revisions = [
    ...new Set((await Promise.all(ways.map((way) => revisionsOf(subject, way)))).flat()),
  ];
  const transports = [...new Set(ways.map(({ protocol }) => protocol.transport))];
  const evidence = { revisions, transports };
  const served = `It serves ${revisions.join(", ")}`;

  const differences = ways.flatMap(({ tools }) =>
    tools && first.tools ? toolDifferences(first.tools, tools) : [],
  );
  if (differences.length > 0) {
    const summary = `${served}, and the eras list different tools: ${lab.secrets.excerpt(differences.join(", "))}.`;
    return warn(
      summary,
      evidence,
      "Register the same tools for every era, or users will see what their client happens to get.",
    );
  }
  if (lab.plan.target.protocol !== undefined)
    return pass(`${served}. --protocol ruled out the others.`, evidence);
  if (transports.every((transport) => transport === "legacy-sse")) {
    return warn(
      `${served}, over deprecated HTTP+SSE only.`,
      evidence,
      "Offer Streamable HTTP too, since newer clients drop this transport.",
    );
  }
  if (ways.every(({ protocol }) => isModern(protocol))) {
    return warn(
      `${served} only.`,
      evidence,
      "The official client still opens with `initialize` by default, and will be turned away.",
    );
  }
  const tools =
    first.tools && ways.every((way) => way.tools)
      ? `, with ${ways.length > 1 ? "the same " : ""}${counted(first.tools.length, "tool")}`
      : "";
  return pass(`${served}${tools}.`, evidence);
};

/** A server that does not know a revision answers `initialize` with another. */
async function revisionsOf(subject: Subject, way: Way): Promise<string[]> {
  const found = [way.version];
  if (isModern(way.protocol) || subject.lab.plan.target.protocol !== undefined) return found;
  const { detector } = await subject.probe();
  for (const version of HANDSHAKE_VERSIONS.filter((one) => one < way.version)) {
    const { value } = await detector.attempt(way.protocol.transport, version);
    if (value?.version === version) found.push(version);
  }
  await detector.close();
  return found;
}
