import { range } from "../../core/numbers.ts";
import { inLanes } from "../../core/waiting.ts";
import { serverName } from "../../mcp/handshake.ts";
import { ping } from "../../mcp/listen.ts";
import { listTools } from "../../mcp/lists.ts";
import { fail, type Judgement, pass, UNREACHED } from "../check.ts";
import { toolDifferences } from "../judges/tools.ts";
import type { Subject } from "../subject.ts";
import type { Way } from "../ways.ts";
import { clientsFor, LEAST_CLIENTS } from "./sample.ts";

/** Whether new clients all meet the same server. */
export async function likeness(subject: Subject, way: Way): Promise<Judgement | undefined> {
  const names = new Set([serverName(way, subject.lab.secrets)]);
  const differences = new Set<string>();
  let met = 0;
  await inLanes(3, range(clientsFor(subject)), async (index) => {
    const { value: visitor } = await subject.visit(way, { freshConnections: true });
    if (visitor === undefined) return;
    // An uneven number of requests keeps round robin from sending each kind to one backend.
    if (index % 2 === 0) await ping(visitor);
    const { value: tools } = way.tools ? await listTools(visitor.session) : {};
    await visitor.detector.close();
    if (tools || !way.tools) met++;
    names.add(serverName(visitor, subject.lab.secrets));
    if (tools && way.tools)
      for (const one of toolDifferences(way.tools, tools)) differences.add(one);
  });
  const faults = [
    names.size > 1 && `Instances differ in version: ${[...names].join(", ")}.`,
    differences.size > 0 &&
      `Instances differ in their tools: ${subject.lab.secrets.excerpt([...differences].join(", "))}.`,
  ].filter(Boolean);
  if (faults.length > 0)
    return fail(
      faults.join(" "),
      { pattern: "different-servers" },
      "Finish or undo the roll-out, so that all run the same build.",
    );
  if (way.hasSession) return undefined;
  return met < LEAST_CLIENTS / 2
    ? UNREACHED
    : pass(
        `The server keeps no sessions, and ${met} new clients met the same version${way.tools ? " and tools" : ""}.`,
      );
}
