import type { CheckContext } from "../harness/context.ts";
import { fail, type Judgement } from "../harness/judgement.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import { replyOf, saying } from "./echo.ts";
import { callTool } from "./tool-call.ts";

const SAMPLE = "é語🙂";
/** Past 64 KB, the most that a server reads at once, and under Express's limit of 100 KB. */
const LONG_SAMPLE = "🙂".repeat(17_500);
/** What decoding leaves of a character that it lost, or read as Latin-1. A tool that escapes or shortens its text leaves neither. */
const GARBLED = /\ufffd|Ã©/;

/** Whether text that is not ASCII comes back as it was sent. */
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
    if (!GARBLED.test(replyOf(call))) continue;
    return fail(
      `${text === SAMPLE ? "Text" : "A long text"} that is not ASCII comes back garbled.`,
      { fault: "garbled-text" },
      "Gather all the bytes of a message, and then decode them as UTF-8. One read can end in the middle of a character.",
    );
  }
  return undefined;
}
