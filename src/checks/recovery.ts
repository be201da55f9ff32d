import { acrossVariants, type Check, notTested } from "./harness/judgement.ts";
import { callerLeaves } from "./probes/caller-leaves.ts";
import { droppedStream } from "./probes/dropped-stream.ts";
import { unknownSession } from "./probes/unknown-session.ts";

export const check: Check = async (context) => {
  const { variants } = context;
  const early = await Promise.all(
    variants.map((variant) =>
      Promise.all([unknownSession(context, variant), droppedStream(context, variant)]),
    ),
  );
  // This one may bring the server down, which would spoil every other check.
  await context.after((id) => id !== "recovery");
  const judged = variants.map(async (variant, index) => [
    ...(early[index] ?? []),
    await callerLeaves(context, variant),
  ]);
  const inapplicable = notTested(
    "There is no session to lose, and no slow tool was named.",
    "Name one with --slow-tool, to leave it in mid-call.",
  );
  return acrossVariants(variants, await Promise.all(judged), inapplicable);
};
