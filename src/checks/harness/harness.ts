import { setMaxListeners } from "node:events";
import type { Failure } from "../../core/failure.ts";
import { StallWatch } from "../../core/stall-watch.ts";
import { until } from "../../core/waiting.ts";
import type { HttpRequest } from "../../http/handler.ts";
import { Recording } from "../../http/recording.ts";
import { pathOf } from "../../http/route.ts";
import { Detector } from "../../mcp/detect.ts";
import {
  type Endpoint,
  type Link,
  type MessageListener,
  openEndpoint,
} from "../../mcp/endpoint.ts";
import { secretsOf, type Target } from "../../mcp/target.ts";
import { holdArgumentSecrets } from "../../scenario/workload-secrets.ts";
import type { Secrets } from "../../secrets/secrets.ts";
import { endsInsideResponse } from "../judges/framing.ts";
import type { CheckPlan } from "./plan.ts";
import { hooksFor, type Traffic } from "./traffic.ts";

/** Of all that passes in one check. Past it, only the times of bytes are kept. */
const MAX_RECORDED_CHARS = 64 * 2 ** 20;
/** More request ids than one probe can use. */
const IDS_EACH = 100_000;
/** How often a wait that our own stall spoilt is made. */
const MAX_WAITS = 3;
/** A stall this long bunches events as buffering does. */
const STALL_MS = 300;
/** A request takes only a few turns of our loop, so shorter stalls cannot add up to a wait that a check would blame. */
const SLACK_MS = 40;
/** For an answer that needs no work. */
const BRIEF_MS = 4000;
/** No server pauses this long between a whole response and the blank line that ends its event. */
const UNENDED_MS = 1000;

export const UNENDED_EVENT: Failure = {
  kind: "protocol",
  reason: "the response's event was never ended",
  code: "UNENDED_EVENT",
};

/** How one probe differs from the user's own client. */
export interface ProbeOptions {
  target?: Target;
  headers?: Record<string, string>;
  cookies?: boolean;
  http2?: boolean;
  freshConnections?: boolean;
  /** Where its request ids start. */
  firstId?: number;
  /** For calls; the handshake keeps the usual limit. */
  timeoutMs?: number;
  /** Stands between its sessions and the wire. */
  wrapLink?(link: Link): Link;
}

/** A client that is watched: it speaks through the same path as load does, and all of it is recorded. */
export interface Probe extends Traffic {
  target: Target;
  detector: Detector;
}

/** Makes probes, and ends all of them when the check is over. */
export class Harness {
  readonly plan: CheckPlan;
  readonly secrets: Secrets;
  readonly probes: Probe[] = [];
  /** Hears every message that any probe receives. */
  onMessage: ((probe: Probe, ...heard: Parameters<MessageListener>) => void) | undefined;
  readonly #endpoints: Endpoint[] = [];
  readonly #allowance = { chars: MAX_RECORDED_CHARS };
  readonly #ended = new AbortController();
  readonly #stalls = new StallWatch((nowMs, _lateMs, stallMs) => {
    if (stallMs > STALL_MS) this.#lastStallMs = nowMs;
  }, SLACK_MS);
  readonly #patrol = setInterval(() => this.#giveUpUnended(), UNENDED_MS).unref();
  readonly #patrolled = new WeakMap<Recording, number>();
  #hushedUntilMs = 0;
  #lastStallMs = 0;
  #idRanges = 0;

  constructor(plan: CheckPlan) {
    // Every probe listens for the end.
    setMaxListeners(0, this.#ended.signal);
    this.plan = plan;
    // Every wait of every check listens for the end.
    setMaxListeners(0, this.#ended.signal);
    this.secrets = secretsOf(plan.target, plan.direct);
    holdArgumentSecrets(plan.tools, this.secrets);
  }

  get isClosed(): boolean {
    return this.#ended.signal.aborted;
  }

  /** Ids that no other probe uses, so that a server which crosses replies misleads no check but `isolation`. */
  freshIds(): number {
    return IDS_EACH * this.#idRanges++;
  }

  /** Whether this process stood still since then, for long enough to bunch events or to hide that they were. */
  stalledSince(sinceMs: number): boolean {
    return this.#lastStallMs > sinceMs || this.#stalls.ongoingMs(performance.now()) > STALL_MS;
  }

  /** For how long this process stood still since then, short stalls included. */
  stalledMsSince(sinceMs: number): number {
    return this.#stalls.stalledMs(sinceMs, performance.now());
  }

  /** A client would wait for the rest of such an event until its timeout, and so would every check. */
  #giveUpUnended(): void {
    const nowMs = performance.now();
    for (const recording of this.recordings) {
      const { end, lastByteMs = nowMs, headers } = recording;
      if (end || nowMs - lastByteMs < UNENDED_MS || this.stalledSince(nowMs - UNENDED_MS)) continue;
      if (this.#patrolled.get(recording) === lastByteMs) continue;
      this.#patrolled.set(recording, lastByteMs);
      // A compressor may be what holds the blank line back, which is for `buffering` to say.
      if (!recording.isWhole || headers.has("content-encoding")) continue;
      if (!endsInsideResponse(recording.text)) continue;
      recording.exchange?.abort();
      recording.onError(UNENDED_EVENT, nowMs);
    }
  }

  get recordings(): Recording[] {
    return this.probes.flatMap(({ recordings }) => recordings);
  }

  /** Asks the checks that are waiting out --hold to send nothing for this long. */
  hush(forMs: number): void {
    this.#hushedUntilMs = performance.now() + forMs;
  }

  async unhushed(): Promise<void> {
    await this.until(Infinity, () => performance.now() >= this.#hushedUntilMs);
  }

  async probe(options: ProbeOptions = {}): Promise<Probe> {
    const { timeoutMs } = this.plan;
    const { freshConnections, firstId = this.freshIds(), wrapLink = (link) => link } = options;
    const target = this.#vary(options);
    const traffic: Traffic = { recordings: [], notices: {} };
    const endpoint = await openEndpoint(target, {
      timeoutMs,
      freshConnections,
      signal: this.#ended.signal,
      firstId,
      secrets: this.secrets,
      maxMessageBytes: this.plan.maxMessageBytes,
      onMessage: (...heard) => this.onMessage?.(probe, ...heard),
      ...hooksFor(traffic, this.#allowance),
    });
    const newLink = () => wrapLink(endpoint.newLink());
    const probe: Probe = { target, detector: new Detector({ ...endpoint, newLink }), ...traffic };
    this.probes.push(probe);
    this.#endpoints.push(endpoint);
    if (this.isClosed) await this.close();
    return probe;
  }

  /** One plain exchange, for what no MCP client would send. It waits briefly for the end. */
  async fetch(
    { target, detector }: Probe,
    request: Omit<HttpRequest, "path"> & { path?: string },
    limitMs = Math.min(this.plan.timeoutMs, BRIEF_MS),
  ): Promise<Recording> {
    const recording = new Recording({
      path: target.kind === "http" ? pathOf(new URL(target.url)) : "",
      ...request,
    });
    const exchange = this.isClosed
      ? undefined
      : detector.link.agent?.send(recording.request, recording);
    // Silence through a stall of our own says nothing of the target, so that wait is made again.
    for (let waits = 0; waits < MAX_WAITS; waits++) {
      const sinceMs = performance.now();
      await this.until(limitMs, () => recording.end || !recording.isWhole);
      if (recording.end || recording.status !== undefined || !this.stalledSince(sinceMs)) break;
    }
    exchange?.abort();
    return recording;
  }

  /** Gives up at once when the check is interrupted. */
  until(limitMs: number, condition: () => unknown = () => false): Promise<boolean> {
    return until(limitMs, condition, this.#ended.signal);
  }

  async close(): Promise<void> {
    this.#ended.abort();
    this.#stalls.stop();
    clearInterval(this.#patrol);
    await Promise.all(this.probes.map(({ detector }) => detector.close()));
    for (const endpoint of this.#endpoints.splice(0)) endpoint.close();
  }

  #vary({ target = this.plan.target, headers, cookies, http2 }: ProbeOptions): Target {
    if (target.kind !== "http") return target;
    return {
      ...target,
      headers: { ...target.headers, ...headers },
      cookies: cookies ?? target.cookies,
      http2: http2 ?? target.http2,
    };
  }
}
