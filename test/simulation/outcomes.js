// Usage: node outcomes.js FIRST_SEED COUNT [users]. Prints what became of each world, as a line of JSON.
import { trueCapacity, trueUsers } from "./capacity-truth.js";
import { simulate } from "./simulate.js";
import { usersWorldOf, worldOf } from "./world.js";

const [first, count] = process.argv.slice(2).map(Number);
const isByUsers = process.argv[4] === "users";
for (let seed = first; seed < first + count; seed++) {
  const world = isByUsers ? usersWorldOf(seed) : worldOf(seed);
  const { result, touched } = await simulate(world);
  const { command, fault } = world;
  const open = result.findings.filter(({ status, evidence }) =>
    status === "not-tested" ? evidence.wasAskedFor !== false : status === "fail",
  );
  const outcome = {
    ...{ seed, command, verdict: result.verdict },
    // A fault that came after the last call left a server that was healthy while it was tested.
    fault: touched > 0 || fault?.kind === "own stall" ? fault.name : undefined,
    detail: fault?.detail ?? fault?.how,
    said: open.map(({ id, summary }) => `${id}: ${summary}`),
    ...(command === "capacity" && {
      ratio: isByUsers
        ? result.capacity.users / trueUsers(world)
        : result.capacity.perSecond / trueCapacity(world),
      isUnsure: result.findings[0].status !== "pass",
    }),
  };
  console.log(JSON.stringify(outcome));
}
