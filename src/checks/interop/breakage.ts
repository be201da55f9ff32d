import type { ClientName } from "../../clients/known.ts";
import { type Fix, fail, type Judgement, warn } from "../harness/judgement.ts";

/** One fault. With no `clients`, only the letter of the specification is broken. */
export interface Breakage {
  fault: string;
  clients: ClientName[];
  /** What was seen, as whole sentences, with the server's words already masked. */
  words: string;
  method?: string | undefined;
  fix: Fix;
}

const names = new Intl.ListFormat("en-GB");

export function judged({ words, fix, ...evidence }: Breakage): Judgement {
  const { clients } = evidence;
  return clients.length > 0
    ? fail(`${words} That breaks ${names.format(clients)}.`, evidence, fix)
    : warn(words, evidence, fix);
}
