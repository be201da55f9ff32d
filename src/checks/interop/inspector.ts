import type { JsonObject } from "../../core/json.ts";
import type { AnsweredCall } from "../../mcp/endpoint.ts";
import { isModern } from "../../mcp/protocol.ts";
import { loadResultJudge } from "../../mcp/result-judge.ts";
import { reproduction } from "../advice/curl.ts";
import type { CheckContext } from "../harness/context.ts";
import type { Probe } from "../harness/harness.ts";
import { exchangeOf } from "../harness/traffic.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import type { Breakage } from "./breakage.ts";
import { type Problem, problemIn, type Rules } from "./message-rules.ts";
import type { OutputSchemas } from "./tool-list.ts";

/** A server that is wrong in every message must not fill the report, or our memory. */
const MAX_FAULTS = 6;
const MAX_SUBJECTS = 100;

const FIXES: Record<Problem["fault"], string> = {
  batch: "Send each message by itself. Batches left the protocol in 2025-06-18.",
  envelope: "Send `jsonrpc`, `id`, and one of `result` and `error`, with no other key.",
  schema:
    "Send what the revision's schema asks for. Leave out a field that has no value: `null` will not do.",
  "output-schema":
    "Return `structuredContent` that fits the tool's `outputSchema`, or drop the schema.",
};

/** Validates every message of one variant as it arrives, whichever check it came to. */
export class MessageInspector {
  count = 0;
  readonly #context: CheckContext;
  readonly #outputSchemas: OutputSchemas;
  readonly #rules: Promise<Rules>;
  /** By their words, since one fault may show in the replies to several methods. */
  readonly #found = new Map<string, Breakage>();
  /** Describing a fault is slow, so a kind of message that has shown one is let through. */
  readonly #faultySubjects = new Set<string>();
  #inspected: Promise<void> = Promise.resolve();

  constructor(context: CheckContext, { version }: ProtocolVariant, outputSchemas: OutputSchemas) {
    this.#context = context;
    this.#outputSchemas = outputSchemas;
    const hasOlderEra = context.variants.some(({ protocol }) => !isModern(protocol));
    this.#rules = loadResultJudge(version, true).then((judgeResult) => ({
      version,
      judgeResult,
      hasOlderEra,
    }));
  }

  /** `call` is the one that a response answers. */
  add(probe: Probe, message: JsonObject, text: string, call: AnsweredCall | undefined): void {
    const { method = message.method, params, task } = call?.request?.spec ?? {};
    // The clients that we judge for ask for no task, and so never see the reply.
    if (typeof method !== "string" || task !== undefined) return;
    this.count++;
    const tool = method === "tools/call" ? params?.name : undefined;
    const subject = call
      ? `The ${"result" in message ? "reply to" : "error for"} ${method}${tool ? ` (${tool})` : ""}`
      : `The server's ${method}`;
    const recording = call && exchangeOf(probe, call);
    const isBody = /json/i.test(recording?.headers.get("content-type") ?? "");
    const batch = /^\s*\[/.test(text) ? (isBody ? "body" : "elsewhere") : undefined;

    this.#inspected = this.#inspected.then(async () => {
      if (this.#faultySubjects.has(subject) || this.#faultySubjects.size === MAX_SUBJECTS) return;
      const outputSchema = await this.#outputSchemas(tool);
      const problem = problemIn({ message, method, batch, outputSchema }, await this.#rules);
      if (problem === undefined) return;
      const { harness } = this.#context;
      const said = harness.secrets.excerpt(problem.words, 300);
      this.#faultySubjects.add(subject);
      if ((this.#found.get(said)?.clients.length ?? -1) >= problem.clients.length) return;
      this.#found.set(said, {
        ...problem,
        method: harness.secrets.excerpt(method),
        words: `${harness.secrets.excerpt(subject)} is not valid: ${said}.`,
        fix: [FIXES[problem.fault], reproduction(harness, probe, recording)],
      });
    });
  }

  /** The gravest first. */
  async breakages(): Promise<Breakage[]> {
    await this.#inspected;
    const all = [...this.#found.values()];
    return all.sort((a, b) => b.clients.length - a.clients.length).slice(0, MAX_FAULTS);
  }
}
