import type { Check, CheckContext } from "./harness/context.ts";
import {
  acrossVariants,
  fail,
  type Judgement,
  notTested,
  wasTurnedAway,
} from "./harness/judgement.ts";
import { callerCancels, callerLeaves } from "./probes/caller-leaves.ts";
import { droppedStream } from "./probes/dropped-stream.ts";
import { endOfInput } from "./probes/end-of-input.ts";
import { ifRepeated } from "./probes/repeated.ts";
import { unknownSession } from "./probes/unknown-session.ts";

const NOTHING_TO_TRY = notTested(
  "There is no session to lose, and no slow tool was named.",
  "Name one with --slow-tool, to test a client that leaves in mid-call.",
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
  await context.after((id) => id !== "recovery");
  const death = await ifRepeated(() => deathOf(context));
  if (death !== undefined) return death;
  // These may bring the server down, so they come last, and one at a time.
  for (const test of [callerCancels, callerLeaves])
    await Promise.all(
      variants.map(async (variant, at) => judged[at]?.push(await test(context, variant))),
    );
  return acrossVariants(variants, judged, NOTHING_TO_TRY);
};

/** Whether the server has outlived the other checks, whose clients came and went as any do. */
async function deathOf(context: CheckContext): Promise<Judgement | undefined> {
  const [variant] = context.variants;
  // The handshake is the one request that is known to have worked.
  const { failure } =
    variant && context.isHttp ? await context.connect(variant, { isImpatient: true }) : {};
  if (failure === undefined || failure.kind === "not-sent" || wasTurnedAway(failure))
    return undefined;
  const judged = fail(
    `The server stopped working during the check: ${context.describe(failure)}.`,
    { fault: "stopped" },
    "See its log. The usual cause is an error that nothing catches when a client closes its stream or ends its session.",
  );
  return { ...judged, causes: [failure.kind, "connect", "stream-cut", "timeout"] };
}
