import { profilesWith } from "../clients/known.ts";
import { CallLimits } from "../clients/limits.ts";
import { asText, isObject, type JsonObject } from "../core/json.ts";
import { sum } from "../core/numbers.ts";
import type { Tool } from "../mcp/lists.ts";
import { ReplyValidator } from "../mcp/reply-validator.ts";
import { Request } from "../mcp/request.ts";
import { sendsAsTask, type TaskServer } from "../mcp/task-support.ts";
import { headerParamsOf } from "../mcp/tools.ts";
import { StepLimits } from "../metrics/overruns.ts";
import {
  type CallStep,
  type Flow,
  type Plan,
  pointIn,
  type Step,
  targetsOf,
} from "../scenario/plan.ts";
import { SchemaPlace } from "../scenario/schema-place.ts";
import { type Scope, Templates } from "../scenario/templates.ts";
import { mayNameCredential } from "../secrets/credentials.ts";
import type { Secrets } from "../secrets/secrets.ts";
import { abilitiesOf } from "../transport/all.ts";
import { type Review, reviewFor } from "./expectations.ts";

/** A task is asked to outlast its timeout, so that it is still there to be cancelled. */
const TASK_TIMEOUTS = 2;

/** What is known of one of a plan's targets. */
export interface Server extends TaskServer {
  /** The tools that the plan calls there. */
  tools: Tool[];
}

export interface ReadyCall {
  step: CallStep;
  /** Its place among all the plan's calls. */
  index: number;
  request(scope: Scope): Request;
  review: Review | undefined;
  limits: StepLimits;
  /** The arguments that are drawn at random. */
  drawn: string[];
  isTraced: ((flowNumber: number) => boolean) | undefined;
  /** When to cancel it, in the flows where it is to be cancelled. */
  cancelAfterMs: ((flowNumber: number) => number | undefined) | undefined;
}

export interface ReadyStep {
  calls: ReadyCall[];
  pauseMs?: (flowNumber: number) => number;
}

export interface ReadyFlow {
  name: string;
  /** Which of `targetsOf(plan)` it calls. */
  targetIndex: number;
  steps: ReadyStep[];
}

/** Each costs every call a little. */
const MAX_DRAWN = 3;

/** Those from a data file or a capture are left out, as their values may be secret. */
const drawnIn = (args: unknown): string[] =>
  Object.entries(isObject(args) ? args : {})
    .filter(
      ([name, value]) =>
        /^\$\{\s*(random|choice)\b[^{]*$/.test(asText(value)) && !mayNameCredential(name),
    )
    .map(([name]) => name)
    .slice(0, MAX_DRAWN);

/** A plan's flows, compiled: given a flow's number, it says what that flow sends. */
export class Script {
  readonly flows: ReadyFlow[];
  readonly calls: ReadyCall[] = [];
  readonly templates: Templates;
  readonly #plan: Plan;
  readonly #validators: ReplyValidator[] = [];
  /** Where each flow's share of [0, 1) ends. */
  readonly #edges: number[];
  readonly #dice: (flowNumber: number) => number;

  constructor(plan: Plan, servers: Server[], secrets: Secrets) {
    this.#plan = plan;
    this.templates = new Templates(plan, secrets);
    this.#dice = this.templates.dice();
    const weights = plan.flows.map(({ weight }) => weight);
    this.#edges = weights.map((_, index) => sum(weights.slice(0, index + 1)) / sum(weights));
    const targets = targetsOf(plan);
    this.flows = plan.flows.map((flow) => {
      const targetIndex = targets.indexOf(flow.target ?? plan.target);
      return {
        name: flow.name,
        targetIndex,
        steps: this.#compileSteps(flow, servers[targetIndex] as Server),
      };
    });
  }

  /** Comes before the clock starts. */
  async prepare(): Promise<void> {
    for (const validator of this.#validators) await validator.prepare();
  }

  indexOfFlow(flowNumber: number): number {
    if (this.flows.length === 1) return 0;
    const fraction = this.#dice(flowNumber);
    return this.#edges.findIndex((edge) => fraction < edge);
  }

  #compileSteps({ steps }: Flow, server: Server): ReadyStep[] {
    return steps.map((step, at) => {
      if (!("thinkMs" in step))
        return {
          calls: ("parallel" in step ? step.parallel : [step]).map((call) =>
            this.#compileCall(call, steps.slice(at + 1), server),
          ),
        };
      const dice = this.templates.dice();
      return { calls: [], pauseMs: (flowNumber) => pointIn(step.thinkMs, dice(flowNumber)) };
    });
  }

  #compileCall(step: CallStep, later: Step[], server: Server): ReadyCall {
    const { protocol, tools } = server;
    const { progress, cancel, traceShare, timeoutMs } = this.#plan.load;
    const { method } = step;
    const tool =
      method === "tools/call" ? tools.find(({ name }) => name === step.params.name) : undefined;
    // A prompt's arguments are always text.
    const schema =
      method === "prompts/get" ? { additionalProperties: { type: "string" } } : tool?.inputSchema;
    const place = new SchemaPlace(schema, [{ properties: { arguments: schema } }]);
    const { render, isConstant } = this.templates.compile(step.params, place);
    const params = render({ flowNumber: 0, clientNumber: 0, captured: undefined }) as JsonObject;
    const validator = new ReplyValidator(protocol.version, method, tool, step.expect?.outputSchema);
    this.#validators.push(validator);
    const isTask = method === "tools/call" && sendsAsTask(tool, server, step.task);
    const first = new Request(protocol, {
      method,
      params,
      tracksProgress: progress,
      headerParams: tool && headerParamsOf(tool),
      validator,
      task: isTask ? { ttl: Math.ceil(TASK_TIMEOUTS * timeoutMs) } : undefined,
    });
    const dice = this.templates.dice();
    const profiles = profilesWith(this.#plan.load.profiles);
    const isHttp = abilitiesOf(protocol).hasHeaders;
    const call: ReadyCall = {
      step,
      index: this.calls.length,
      request: isConstant ? () => first : (scope) => first.with(render(scope) as JsonObject),
      review: reviewFor(step, later, this.templates, tool),
      limits: new StepLimits(
        step.name,
        profiles.map((profile) => new CallLimits(profile, isHttp, tool)),
      ),
      drawn: drawnIn(step.params.arguments),
      isTraced: traceShare ? (flowNumber) => dice(flowNumber, 2) < traceShare : undefined,
      cancelAfterMs:
        cancel &&
        ((flowNumber) =>
          dice(flowNumber) < cancel.share
            ? pointIn(cancel.afterMs, dice(flowNumber, 1))
            : undefined),
    };
    this.calls.push(call);
    return call;
  }
}
