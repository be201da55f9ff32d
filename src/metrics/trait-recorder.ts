import type { Interval, Timed } from "./step-recorder.ts";
import type { StreamRecorder } from "./streams.ts";
import { type Fate, Outcomes, type TraitBins } from "./traits.ts";

/** A cancellation or a renewal this many calls back is as good as none. */
export const LONG_AGO = 4;

/** What one of the run's clients has been through lately. */
export class Past {
  readonly number: number;
  /** When it last sent a call, or one of its calls or handshakes ended. */
  activeMs = 0;
  hasJustFailed = false;
  /** How many calls it has released since each of these, in this session. */
  sinceCancellation = LONG_AGO;
  sinceRenewal = LONG_AGO;
  renewalsSeen = 0;

  constructor(number: number) {
    this.number = number;
  }
}

/** What a call brings with it. `TraitRecorder.began` fills in the last three. */
export interface Circumstances {
  past: Past;
  outcomes: Outcomes;
  /** Its arguments, and the names of those that are drawn at random. */
  arguments: Record<string, unknown> | undefined;
  drawn: readonly string[];
  /** -1 where it tells nothing. */
  quietMs: number;
  sinceCancellation: number;
  sinceRenewal: number;
}

/** What is true of all of this part's clients together. */
export interface Levels {
  openStreams: number;
  abandonedSessions: number;
}

/** An even id is one that other sessions use too. */
const isShared = (id: number) => id % 2 === 0;

/** Works out the traits of each call and handshake, and counts them under its outcome. */
export class TraitRecorder {
  renewals = 0;
  readonly #interval: Interval;
  readonly #quiet: StreamRecorder;
  readonly #levels: Levels;
  readonly #steps = new Map<string, Outcomes>();
  readonly #handshakes = new Outcomes();

  constructor(
    interval: Interval,
    quiet: StreamRecorder,
    levels: Levels = { openStreams: 0, abandonedSessions: 0 },
  ) {
    this.#quiet = quiet;
    this.#interval = interval;
    this.#levels = levels;
  }

  step(name: string): Outcomes {
    const step = this.#steps.get(name) ?? new Outcomes(name);
    this.#steps.set(name, step);
    return step;
  }

  began(call: Circumstances, nowMs: number): void {
    const { past } = call;
    if (past.renewalsSeen !== this.renewals) {
      past.renewalsSeen = this.renewals;
      past.sinceRenewal = 0;
    }
    // After a failure or a cancellation, the quiet is their doing and no cause of its own.
    const isUsual = !past.hasJustFailed && past.sinceCancellation > 0;
    call.quietMs = isUsual ? Math.max(0, Math.round(nowMs - past.activeMs)) : -1;
    call.sinceCancellation = past.sinceCancellation;
    call.sinceRenewal = past.sinceRenewal;
    past.activeMs = nowMs;
    if (past.sinceCancellation < LONG_AGO) past.sinceCancellation++;
    if (past.sinceRenewal < LONG_AGO) past.sinceRenewal++;
  }

  /** One that no session took is left out: the handshake that it waited for stands for it. */
  ended(known: Circumstances, call: Timed, isCounted: boolean): void {
    const { past, drawn } = known;
    const { id, body = "", receivedBytes = 0, releasedMs, endMs, failure } = call;
    if (id === undefined) return;
    const followsFailure = past.hasJustFailed;
    past.hasJustFailed = failure !== undefined;
    past.activeMs = Math.max(past.activeMs, endMs);
    const bins = isCounted ? known.outcomes.binsFor(failure) : undefined;
    if (bins === undefined) return;
    const { of } = bins;
    this.#addCommon(bins, call);
    of.client.add(past.number + 1);
    of["request-size"].add(body.length);
    of["reply-size"].add(Math.max(receivedBytes, call.resultBytes ?? 0));
    of.duration.add(Math.round(endMs - releasedMs));
    of["shared-id"].add(isShared(id) ? 1 : 0);
    for (const name of drawn) bins.addArgument(name, known.arguments?.[name]);
    if (known.quietMs >= 0) of.quiet.add(known.quietMs);
    // What an event breaks may stay broken, so only the first failure after it tells.
    if (followsFailure) return;
    // A cancellation can also break the calls that are already out.
    of.cancellation.add(Math.min(known.sinceCancellation, past.sinceCancellation));
    of["token-renewal"].add(known.sinceRenewal);
  }

  handshakeEnded(handshake: Timed, isCounted: boolean, past?: Past): void {
    const bins = isCounted ? this.#handshakes.binsFor(handshake.failure) : undefined;
    if (bins) this.#addCommon(bins, handshake);
    if (past === undefined) return;
    past.activeMs = handshake.endMs;
    past.hasJustFailed = false;
    past.sinceCancellation = LONG_AGO;
    past.sinceRenewal = LONG_AGO;
    past.renewalsSeen = this.renewals;
  }

  snapshot(): Fate[] {
    return [...this.#steps.values(), this.#handshakes].flatMap((one) => one.snapshot());
  }

  /** A call that timed out met its trouble when it was sent, and any other failure when it ended. */
  #addCommon({ of }: TraitBins, { releasedMs, endMs, failure }: Timed): void {
    const atMs = failure === undefined || failure.kind === "timeout" ? releasedMs : endMs;
    of.moment.add(Math.round(Math.max(0, atMs - this.#interval.startMs)));
    // A subscription of 2026-07-28 is a call, so only the quiet clients know of those.
    of.streams.add(this.#levels.openStreams || this.#quiet.open);
    of["abandoned-sessions"].add(this.#levels.abandonedSessions);
  }
}
