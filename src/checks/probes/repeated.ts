import type { Judgement } from "../harness/judgement.ts";

/** A fault counts only if a second try shows one too. One hiccup looks the same. */
export async function ifRepeated(
  test: () => Promise<Judgement | undefined>,
): Promise<Judgement | undefined> {
  const first = await test();
  return first?.status === "fail" || first?.status === "warn" ? test() : first;
}
