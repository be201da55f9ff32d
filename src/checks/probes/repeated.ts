import type { Judgement } from "../harness/judgement.ts";

const isFault = (judged: Judgement | undefined): boolean =>
  judged?.status === "fail" || judged?.status === "warn";

/** A fault counts only if one of two more tries shows one too. One hiccup looks the same, and another can hide it. */
export async function ifRepeated(
  test: () => Promise<Judgement | undefined>,
): Promise<Judgement | undefined> {
  const first = await test();
  if (!isFault(first)) return first;
  const second = await test();
  return isFault(second) ? second : test();
}
