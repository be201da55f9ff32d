import type { Failure, FailureKind } from "../core/failure.ts";
import type { JsonObject } from "../core/json.ts";
import type { Tool } from "./lists.ts";
import { envelopeProblem } from "./official/messages.ts";
import { type OutputSchema, outputSchemaOf } from "./output-schema.ts";
import { loadResultJudge, type ResultJudge } from "./result-judge.ts";
import { Shapes } from "./shapes.ts";

/** Validating in full can cost as much as ten calls do. At this pace, a fault in one reply of fifty is met in a second. */
const SAMPLE_GAP_MS = 20;
/** So many may come at once, which is enough to meet a fault of one instance or one row of data. */
const BURST_REPLIES = 32;
/** Large replies count for more, or validating them would hold up the calls beside them. */
const CHARS_PER_REPLY = 16 * 1024;
/** Wrong in every way, so that validating it builds each schema that a real reply will need. */
const SPECIMEN = { resultType: "complete", content: [{}], contents: [{}], messages: [{}] };

const refused = (detail: string | undefined, kind: FailureKind = "protocol"): Failure => ({
  kind,
  reason: "the official clients refuse this reply",
  detail,
});

/**
 * Refuses the replies to one kind of request that the official clients would. It validates in full
 * a sample that is even in time, any reply whose keys or types are new, and all after a refusal,
 * so that the share of errors is the true one.
 */
export class ReplyValidator {
  readonly #version: string;
  readonly #method: string;
  readonly #tool: Tool | undefined;
  readonly #misfitKind: FailureKind;
  readonly #accepted = new Shapes();
  #judge: ResultJudge | undefined;
  #output: OutputSchema | undefined;
  #sampleDueMs = -Infinity;
  #hasRefused = false;

  /** `expectsFit` says that the user asked for the tool's `outputSchema` to be met. */
  constructor(version: string, method: string, tool: Tool | undefined, expectsFit = false) {
    this.#misfitKind = expectsFit ? "expectation" : "protocol";
    this.#version = version;
    this.#method = method;
    this.#tool = tool;
  }

  /** Must come first. It loads and compiles what would otherwise hold up the first calls. */
  async prepare(): Promise<void> {
    this.#judge = await loadResultJudge(this.#version, this.#method === "tools/list");
    this.#output = this.#tool && (await outputSchemaOf(this.#tool, this.#version));
    this.#problemIn({ jsonrpc: "2.0", id: 0, result: SPECIMEN });
  }

  /** For a response that `judge` has passed. */
  refusal(response: JsonObject, text: string, atMs: number): Failure | undefined {
    if (text[0] === "[") return refused("it came in a batch");
    const inFull = this.#hasRefused || this.#isSampled(text, atMs) || !this.#accepted.has(response);
    const problem = inFull ? this.#problemIn(response) : undefined;
    const misfit =
      inFull || this.#output?.isQuick
        ? this.#output?.misfit(response.result as JsonObject)
        : undefined;
    if (problem === undefined && misfit === undefined) {
      if (inFull) this.#accepted.add(response);
      return undefined;
    }
    this.#hasRefused = true;
    return problem === undefined ? refused(misfit, this.#misfitKind) : refused(problem);
  }

  #isSampled(text: string, atMs: number): boolean {
    if (atMs < this.#sampleDueMs) return false;
    const fromMs = Math.max(this.#sampleDueMs, atMs - BURST_REPLIES * SAMPLE_GAP_MS);
    this.#sampleDueMs = fromMs + SAMPLE_GAP_MS * Math.ceil(text.length / CHARS_PER_REPLY);
    return true;
  }

  #problemIn(response: JsonObject): string | undefined {
    return envelopeProblem(response) ?? this.#judge?.(this.#method, response.result)?.words;
  }
}
