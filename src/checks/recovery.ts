import { acrossWays, type Check, gravest, notTested } from "./check.ts";
import { callerLeaves } from "./recovery/caller-leaves.ts";
import { droppedStream } from "./recovery/dropped-stream.ts";
import { unknownSession } from "./recovery/unknown-session.ts";

export const check: Check = async (subject) => {
  const { ways } = subject;
  const early = await Promise.all(
    ways.map((way) => Promise.all([unknownSession(subject, way), droppedStream(subject, way)])),
  );
  // This one may bring the server down, which would spoil every other check.
  await subject.after((id) => id !== "recovery");
  const judged = ways.map(async (way, index) =>
    gravest([...(early[index] ?? []), await callerLeaves(subject, way)]),
  );
  const inapplicable = notTested(
    "There is no session to lose, and no slow tool was named.",
    "Name one with --slow-tool, to leave it in mid-call.",
  );
  return acrossWays(ways, await Promise.all(judged), inapplicable);
};
