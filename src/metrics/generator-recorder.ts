import { StallWatch } from "../core/stall-watch.ts";
import { Histogram } from "./histogram.ts";
import type { Snapshot } from "./snapshot.ts";
import type { Blame, Interval, Timed } from "./step-recorder.ts";

/** A shorter stall or lag is too common, and makes too small a burst, to explain a failure. */
export const LATE_MS = 100;
/** A target is taken to have a tenth of its capacity to spare, with which it works off a burst. */
const DRAIN_MULTIPLE = 10;
/** A few milliseconds of work at the start of a short run are not a busy generator. */
const LEAST_BUSY_SPAN_MS = 200;
/** A smaller share of its latency cannot make a call look like drift. */
const DELAYED_SHARE = 0.1;
/** What a server does to a connection or a session that we neglected. */
const NEGLECT = new Set(["timeout", "connect", "stream-cut", "session-lost"]);

/** Keeps how our own process fared, and works out how much of each call's fate may be its doing. */
export class GeneratorRecorder {
  readonly stalls: StallWatch;
  readonly lag = new Histogram();
  readonly #loopDelay = new Histogram();
  /** The calls that we sent late and at once, each of which can cost one failure, and when that is over. */
  readonly #burst = { calls: 0, untilMs: -Infinity };
  #lastSuccessMs = -Infinity;
  #lastLongStallMs = 0;
  #sleptMs = 0;
  #longestStallMs = 0;
  #since: Usage | undefined;
  #until: Usage | undefined;

  constructor(interval: Interval, onBeat: (nowMs: number, stallMs: number) => void) {
    this.stalls = new StallWatch((nowMs, lateMs, stallMs) => {
      if (nowMs >= interval.startMs) this.#loopDelay.record(lateMs);
      if (stallMs > LATE_MS) {
        const insideMs = interval.overlapMs(nowMs - stallMs, nowMs);
        this.#lastLongStallMs = stallMs;
        this.#sleptMs += insideMs;
        this.#longestStallMs = Math.max(this.#longestStallMs, insideMs);
      }
      onBeat(nowMs, stallMs);
    });
  }

  /** How long a call that is released now may queue behind those that we sent late. */
  backlogMs(dueMs: number, nowMs: number): number {
    const burst = this.#burst;
    if (nowMs - dueMs > LATE_MS) {
      burst.calls = nowMs > burst.untilMs ? 1 : burst.calls + 1;
      burst.untilMs = Math.max(burst.untilMs, nowMs + DRAIN_MULTIPLE * (nowMs - dueMs));
    }
    return nowMs < burst.untilMs ? (burst.untilMs - nowMs) / DRAIN_MULTIPLE : 0;
  }

  blame(call: Timed, backlogMs = 0): Blame {
    const { releasedMs, endMs, failure } = call;
    const stalledMs = this.stalls.stalledMs(releasedMs, endMs);
    const ownDelayMs = Math.min(stalledMs + backlogMs, endMs - releasedMs);
    const isExcused =
      failure !== undefined &&
      (failure.kind === "not-sent" ||
        (NEGLECT.has(failure.kind) && this.#wasNeglected(call, stalledMs)) ||
        (backlogMs > 0 && this.#burst.calls > 0 && this.#burst.calls-- > 0));
    if (failure === undefined) this.#lastSuccessMs = endMs;
    const leastMs = DELAYED_SHARE * (endMs - releasedMs);
    const isDelayed = ownDelayMs > leastMs && this.#stalledAtEndsMs(call) + backlogMs > leastMs;
    return { ownDelayMs, isDelayed, isExcused };
  }

  /**
   * For most of its time we stood still, or were busy with the replies to other calls. A target that
   * keeps us busy with a flood of anything else must still answer for it.
   */
  #wasNeglected({ releasedMs, endMs }: Timed, stalledMs: number): boolean {
    const mostMs = Math.max(LATE_MS, (endMs - releasedMs) / 2);
    const stillMs = Math.max(this.#lastLongStallMs, this.stalls.ongoingMs(endMs));
    return stalledMs > mostMs && (stillMs > mostMs || this.#lastSuccessMs > releasedMs);
  }

  /** While the server has the whole request and has not yet replied, a stall of ours costs nothing. */
  #stalledAtEndsMs({ releasedMs, sentMs, endMs, rounds, task }: Timed): number {
    const { stalls } = this;
    const repliedMs = stalls.busySinceMs(endMs);
    if (sentMs === undefined || rounds || task || repliedMs <= sentMs)
      return stalls.stalledMs(releasedMs, endMs);
    return sentMs - releasedMs + stalls.stalledMs(repliedMs, endMs);
  }

  startOfLoad(): void {
    this.#since ??= usage();
  }

  /** Waiting for the last replies is idle time, which would hide how busy the load kept us. */
  endOfLoad(): void {
    this.#until ??= usage();
  }

  snapshot(peakInFlight: number): Pick<Snapshot, "generator" | "sleptMs"> {
    const until = this.#until ?? usage();
    const since = this.#since ?? until;
    const spanMs = Math.max(LEAST_BUSY_SPAN_MS, until.atMs - since.atMs);
    return {
      sleptMs: this.#sleptMs,
      generator: {
        lag: this.lag.encode(),
        loopDelay: this.#loopDelay.encode(),
        busyShare: (until.activeMs - since.activeMs) / spanMs,
        cpuMs: until.cpuMs - since.cpuMs,
        peakInFlight,
        longestStallMs: this.#longestStallMs,
      },
    };
  }
}

type Usage = ReturnType<typeof usage>;

function usage() {
  const { user, system } = process.cpuUsage();
  const { active } = performance.eventLoopUtilization();
  return { atMs: performance.now(), activeMs: active, cpuMs: (user + system) / 1000 };
}
