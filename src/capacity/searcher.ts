import { formatMs } from "../core/units.ts";
import { eitherSignal, pause } from "../core/waiting.ts";
import { type MeasureOptions, measure, resultOf } from "../load/measure.ts";
import type { Survey } from "../load/survey.ts";
import { parseThresholds, type Threshold } from "../metrics/threshold.ts";
import { nameOfTrouble } from "../result/reasons.ts";
import type { RunResult } from "../result/schema.ts";
import type { CapacityStep } from "../result/study-schemas.ts";
import { callsOf, fillingMs, type Load, type Plan, pausesMs, perFlow } from "../scenario/plan.ts";
import { watchForPlainMiss } from "./early-stop.ts";
import { DRAIN_LIMIT_MS, type Search, SUSTAINED_MS } from "./result.ts";
import { bracketOfSteps, describeLevel, levelOf, type Scale } from "./scale.ts";
import { type JudgedTrial, nextTrial, type Trial } from "./search.ts";
import { judgeStep, metRateLimit, neededMs, wasRefused } from "./step.ts";

/** A step warms up for this share of its length, on top of filling up with flows. */
const WARM_UP_SHARE = 0.2;
/** A queue shows only over several calls' time. */
const LEAST_CALLS_TIME = 3;
/** In steps' lengths: a sustained run, which makes two minutes by default, and the longest that evidence may ask for. */
const SUSTAINED_STEPS = { usual: 12, most: 60 };
/** The pause between two flows that ask whether the target has drained, and how much slower than usual they may be. */
const DRAIN = { pauseMs: 250, multiple: 2, slackMs: 50 };

interface Surroundings {
  survey: Survey;
  signal: AbortSignal | undefined;
  tell(kind: "working" | "done", text: string): void;
  ownThread?: boolean;
  /** Measures a step, where the server is to be read meanwhile. */
  measureStep?: typeof measure | undefined;
}

/** Takes the steps of a search, each as long as it needs to be. */
export class Searcher {
  readonly steps: CapacityStep[] = [];
  /** The latest step, as it stands. */
  peek: (() => Promise<{ title: string; run: RunResult } | undefined>) | undefined;
  readonly #trials: JudgedTrial[] = [];
  readonly #plan: Plan;
  readonly #scale: Scale;
  readonly #floors: Threshold[];
  readonly #around: Surroundings;
  readonly #stepMs: number;
  #runs = 0;

  constructor(plan: Plan, scale: Scale, floors: Threshold[], around: Surroundings) {
    this.#scale = scale;
    this.#plan = plan;
    this.#floors = floors;
    this.#around = around;
    this.#stepMs = plan.load.durationMs ?? 0;
  }

  async search(most: number): Promise<Search["ending"]> {
    const { signal, tell } = this.#around;
    const bounds = { ...this.#scale.bounds(this.#plan.load), most };
    for (let next = nextTrial(this.#trials, bounds); next; next = nextTrial(this.#trials, bounds)) {
      const isMetered = next.isSustained && this.#suspectsLimiter;
      // A limiter's minute passes in the warm-up, so there is nothing to wait for.
      const isReady = this.steps.at(-1)?.held !== false || isMetered || (await this.#drains());
      if (signal?.aborted) return "interrupted";
      if (!isReady) return "stuck";
      const step = await this.#step(next, isMetered);
      if (signal?.aborted) return "interrupted";
      this.steps.push(step);
      this.#trials.push({
        ...step,
        level: levelOf(step),
        refusal: this.#refusalIn(step, isMetered),
      });
      const { latencyMs } = step.run;
      const outcome = step.held ? "held" : `broke (${step.broke.map(nameOfTrouble).join(", ")})`;
      const p99 = latencyMs ? `, p99 ${formatMs(latencyMs.p99)}` : "";
      tell("done", `${describeLevel(step)} ${outcome}${p99}`);
    }
    return "finished";
  }

  /** It has said 429, or has refused in the long run what it took in the short. */
  get #suspectsLimiter(): boolean {
    return this.steps.some((one) => metRateLimit(one) || (one.isSustained && wasRefused(one)));
  }

  get #isOpenLoop(): boolean {
    return this.#scale.loadAt(1).rate !== undefined;
  }

  get #healthy(): RunResult | undefined {
    return bracketOfSteps(this.steps).held?.run;
  }

  /** A metered run spends a minute on using up a limiter's allowance, and measures the next. */
  async #step(trial: Omit<Trial, "held">, isMetered: boolean): Promise<CapacityStep> {
    const plan = this.#plan;
    const { latencyMs, flows = [] } = this.#healthy ?? {};
    const callsMs = Math.max(latencyMs?.p90 ?? 0, ...flows.map((flow) => flow.latencyMs?.p90 ?? 0));
    const flowMs = callsMs + Math.max(...plan.flows.map(({ steps }) => pausesMs(steps, 1)));
    const shortMs = Math.max(this.#stepMs, LEAST_CALLS_TIME * callsMs, flowMs);
    const longMs = Math.max(shortMs, Math.min(SUSTAINED_MS, SUSTAINED_STEPS.usual * shortMs));
    const mostMs = Math.max(longMs, SUSTAINED_STEPS.most * shortMs);
    // Users arrive spread over one flow, and only in their second do they meet the whole crowd.
    const filledMs = this.#isOpenLoop ? callsMs + fillingMs(plan) : flowMs;
    const warmupMs = Math.max(
      plan.load.warmupMs,
      filledMs + WARM_UP_SHARE * this.#stepMs,
      isMetered ? SUSTAINED_MS / 2 : 0,
    );
    let durationMs = !trial.isSustained
      ? shortMs
      : isMetered
        ? Math.max(shortMs, SUSTAINED_MS / 2)
        : longMs;
    for (;;) {
      const step = await this.#offer(
        trial,
        { warmupMs: Math.ceil(warmupMs), durationMs: Math.ceil(durationMs) },
        isMetered,
      );
      const isClear = step.broke.some((one) => neededMs({ ...step.run, findings: [one] }) === 0);
      const wantedMs = trial.isSustained && step.run.complete && !isClear ? neededMs(step.run) : 0;
      if (wantedMs === 0 || durationMs >= mostMs) return step;
      // Longer than is asked for, or the next run would fall just short again.
      durationMs = Math.min(mostMs, Math.max(2 * durationMs, 1.5 * wantedMs));
    }
  }

  async #offer(
    trial: Omit<Trial, "held">,
    length: { warmupMs: number; durationMs: number },
    isMetered: boolean,
  ): Promise<CapacityStep> {
    const { level, isSustained } = trial;
    const scale = this.#scale;
    const { warmupMs, durationMs } = length;
    const lasting = isSustained ? ` for ${formatMs(warmupMs + durationMs)}` : "";
    const isOneCall = this.#plan.flows.flatMap(callsOf).length === 1;
    const title = `Offering ${scale.format(level, isOneCall)}${lasting}`;
    const { tell, survey, ownThread } = this.#around;
    tell("working", title);
    const stop = new AbortController();
    const thresholds = parseThresholds(this.#plan.thresholds);
    const watchesQueue = this.#isOpenLoop && this.#healthy !== undefined;
    const watch = watchForPlainMiss(thresholds, durationMs, watchesQueue);
    const load = { ...scale.loadAt(level), ...length };
    const plan = { ...this.#plan, load: { ...this.#plan.load, ...load } };
    const run = await this.#measure(load, {
      ownThread,
      onStart: (peek) => {
        this.peek = async () => {
          const snapshot = await peek();
          return snapshot && { title, run: resultOf(snapshot, plan, survey) };
        };
      },
      signal: eitherSignal(stop.signal, this.#around.signal),
      onTick(...tick) {
        const missed = tick[0] < durationMs && !isMetered ? watch(...tick) : undefined;
        if (missed !== undefined) stop.abort(missed);
      },
    });
    return judgeStep({ ...scale.saved(level, run), isSustained }, run, stop.signal.reason);
  }

  #refusalIn(step: CapacityStep, isMetered: boolean): JudgedTrial["refusal"] {
    if (!wasRefused(step)) return undefined;
    const callsPerFlow = perFlow(this.#plan, (flow) => callsOf(flow).length);
    const { run } = step;
    const served = this.#scale.levelFor(run.calls.perSecond / callsPerFlow, run);
    return { servedLevel: isMetered ? served : undefined, isRateLimit: metRateLimit(step) };
  }

  /** Single flows wait behind whatever is queued; one at the usual speed shows that it is gone. */
  async #drains(): Promise<boolean> {
    const { signal, tell } = this.#around;
    tell("working", "Waiting for the target to recover");
    const endMs = performance.now() + DRAIN_LIMIT_MS;
    const usualMs = this.#healthy?.latencyMs?.max;
    const one = { rate: undefined, arrivals: "even", clients: 1, count: 1, warmupMs: 0 } as const;
    while (!signal?.aborted && performance.now() < endMs) {
      const { calls, latencyMs } = await this.#measure(
        { ...one, durationMs: undefined },
        { signal },
      );
      await pause(DRAIN.pauseMs);
      if (usualMs === undefined) return true;
      if (
        calls.failed === 0 &&
        latencyMs &&
        latencyMs.max < DRAIN.multiple * usualMs + DRAIN.slackMs
      )
        return true;
    }
    return false;
  }

  /** A new seed for each run, so that none is answered from a cache that the last one filled. */
  #measure(load: Partial<Load>, options: Partial<MeasureOptions>): Promise<RunResult> {
    const isStep = load.durationMs !== undefined;
    const plan = this.#plan;
    const seed = (plan.load.seed + this.#runs++) % 2 ** 32;
    return ((isStep && this.#around.measureStep) || measure)(
      { ...plan, load: { ...plan.load, seed, ...load } },
      // The floors' windows are watched too, since any step may turn out to be the answer.
      { ...options, survey: this.#around.survey, alsoWatched: this.#floors },
    );
  }
}
