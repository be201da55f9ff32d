import type { Check } from "./harness/context.ts";
import { acrossVariants, type Judgement, notTested } from "./harness/judgement.ts";
import { callerCancels, callerLeaves } from "./probes/caller-leaves.ts";
import { droppedStream } from "./probes/dropped-stream.ts";
import { endOfInput } from "./probes/end-of-input.ts";
import { unknownSession } from "./probes/unknown-session.ts";

const NOTHING_TO_TRY = notTested(
  "There is no session to lose, and no slow tool was named.",
  "Name one with --slow-tool, to leave it in mid-call.",
);

export const check: Check = async (context) => {
  const { variants } = context;
  const judged: (Judgement | undefined)[][] = await Promise.all(
    variants.map((variant) =>
      Promise.all(
        [unknownSession, droppedStream, endOfInput].map((test) => test(context, variant)),
      ),
    ),
  );
  // These may bring the server down, which would spoil every other check, and the next of them.
  await context.after((id) => id !== "recovery");
  for (const test of [callerCancels, callerLeaves])
    await Promise.all(
      variants.map(async (variant, at) => judged[at]?.push(await test(context, variant))),
    );
  return acrossVariants(variants, judged, NOTHING_TO_TRY);
};
