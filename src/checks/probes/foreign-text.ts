import type { CheckContext } from "../harness/context.ts";
import { fail, type Judgement } from "../harness/judgement.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import { replyOf, saying } from "./echo.ts";
import { callTool } from "./tool-call.ts";

const SAMPLE = "é語🙂";
/** Past 64 KB, the most that a server reads at once, and under Express's limit of 100 KB. */
const LONG_SAMPLE = "🙂".repeat(17_500);
/** What decoding leaves of half a character. */
const REPLACEMENT = "\ufffd";

/** Whether a character survives being split between two reads. */
export async function foreignText(
  context: CheckContext,
  variant: ProtocolVariant,
): Promise<Judgement | undefined> {
  const { echo } = context.tools;
  // Where a size limit makes a call hang, that is for `limits` to find.
  const { value: client } = echo
    ? await context.connect(variant, { timeoutMs: context.patienceMs })
    : {};
  if (!echo || !client) return undefined;
  // One byte further on, a read that ended between two characters ends inside one.
  for (const text of [SAMPLE, LONG_SAMPLE, `.${LONG_SAMPLE}`]) {
    const { call } = await callTool(context, client, saying(echo, text));
    if (call.failure !== undefined) return undefined;
    if (!replyOf(call).includes(REPLACEMENT)) continue;
    // Where even a short text is garbled, that is for `interop` to report.
    if (text === SAMPLE) return undefined;
    return fail(
      "A long text that is not ASCII comes back garbled.",
      { fault: "garbled-text" },
      "Gather all the bytes of a message, and then decode them as UTF-8. One read can end in the middle of a character.",
    );
  }
  return undefined;
}
