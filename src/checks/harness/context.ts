import { BUILT_IN } from "../../core/built-in.ts";
import type { Failure } from "../../core/failure.ts";
import { range } from "../../core/numbers.ts";
import { within } from "../../core/waiting.ts";
import type { Recording } from "../../http/recording.ts";
import type { OpenSession } from "../../mcp/detect.ts";
import type { Outcome } from "../../mcp/handshake.ts";
import type { Harness, Probe, ProbeOptions } from "./harness.ts";
import type { CheckId } from "./ids.ts";
import type { Judgement } from "./judgement.ts";
import { ONLY_A_TASK, toolsToCall, withoutTaskTools } from "./named-tools.ts";
import type { NamedTools } from "./plan.ts";
import { refusedIn } from "./traffic.ts";
import type { Detection, ProtocolVariant } from "./variants.ts";

/** Probes the target, and hands what it gathered to a pure judge. */
export type Check = (context: CheckContext) => Promise<Judgement>;

/** A probe with an open session. */
export type ProbeClient = OpenSession & Probe;

export interface ClientOptions extends ProbeOptions {
  /** Opens the GET stream before any call, as the official clients do. Progress may come on it. */
  listens?: boolean;
  /** Its handshake gets `patienceMs`, and not all of --timeout. */
  isImpatient?: boolean;
}

interface FailedRequest {
  /** How a sentence about it begins. */
  name: string;
  isToolCall: boolean;
  probe: Probe;
  recording: Recording | undefined;
}

/** What a quick request gets, on top of a few times what the first contact took. */
const BASE_PATIENCE_MS = 4000;
const PATIENCE_IN_CONTACTS = 3;

/** Asks the built-in server to leave out what protects its streams. */
export const BARE = { [BUILT_IN.bareHeader]: "1" };

/** What every check is given: how the target speaks, the tools that it may call, and new clients. */
export class CheckContext {
  readonly harness: Harness;
  readonly detection: Detection;
  readonly variants: ProtocolVariant[];
  readonly namedTools: NamedTools;
  /** Those of them that take a plain call. */
  readonly tools: NamedTools;
  readonly isHttp: boolean;
  readonly isBuiltIn: boolean;
  /** Resolves once those of these checks that run are over. */
  readonly after: (isAwaited: (id: CheckId) => boolean) => Promise<unknown>;
  /** A comparison of tool lists that is under way, which a change would spoil. */
  comparing: Promise<unknown> | undefined;
  /** How long a quick request may take before it counts as unanswered. */
  readonly patienceMs: number;
  /** Which request each failure belongs to. */
  readonly failedRequests = new WeakMap<Failure, FailedRequest>();
  /** How long the slow tool took, the last time that it finished. */
  slowCallMs: number | undefined;
  /** Set where clients cannot coexist: what the checks that need several say. */
  withoutCompany: Judgement | undefined;
  /** Set where the slow tool would stall every other probe or runs only as a task, and was taken out of `tools`. */
  withoutSlowTool: Judgement | undefined;
  readonly #shared = new Map<unknown, unknown>();

  constructor(harness: Harness, detection: Detection, after: CheckContext["after"]) {
    const [variant] = detection.variants;
    this.harness = harness;
    this.detection = detection;
    this.variants = detection.variants;
    this.after = after;
    this.isHttp = harness.plan.target.kind === "http";
    this.isBuiltIn = variant?.serverInfo.name === BUILT_IN.name;
    this.namedTools = toolsToCall(harness, variant, this.isBuiltIn);
    this.tools = withoutTaskTools(this.namedTools, this.variants);
    if (this.namedTools.slow && !this.tools.slow) this.withoutSlowTool = ONLY_A_TASK;
    this.patienceMs = Math.min(
      harness.plan.timeoutMs,
      BASE_PATIENCE_MS + PATIENCE_IN_CONTACTS * detection.tookMs,
    );
  }

  /** Runs a probe that several checks need only once. */
  once<T>(probe: (context: CheckContext) => T): T {
    if (!this.#shared.has(probe)) this.#shared.set(probe, probe(this));
    return this.#shared.get(probe) as T;
  }

  /** A new client with a session of its own. One lost handshake is not held against the target. */
  async connect(
    variant: ProtocolVariant,
    options: ClientOptions = {},
  ): Promise<Outcome<ProbeClient>> {
    const { timeoutMs } = this.harness.plan;
    const probe = await this.probe(options);
    const open = () =>
      probe.detector.open(
        variant.protocol.transport,
        variant.protocol.version,
        options.isImpatient ? this.patienceMs : timeoutMs,
        options.timeoutMs ?? timeoutMs,
      );
    const first = await open();
    const { value, failure } = first.failure?.kind === "stream-cut" ? await open() : first;
    if (failure !== undefined) {
      const recording = refusedIn(probe, failure);
      const name = "A new client's handshake";
      this.failedRequests.set(failure, { name, isToolCall: false, probe, recording });
      return { failure };
    }
    const { transport } = value.session;
    if (options.listens && transport.listen)
      await within(this.patienceMs, new Promise<void>((opened) => transport.listen?.(opened)));
    return { value: { ...value, ...probe } };
  }

  /** At least one client, all connecting at once. */
  async connectSeveral(
    variant: ProtocolVariant,
    count: number,
    options: ClientOptions = {},
  ): Promise<Outcome<[ProbeClient, ...ProbeClient[]]>> {
    const all = await Promise.all(range(count).map(() => this.connect(variant, options)));
    const failure = all.find((one) => one.failure)?.failure;
    if (failure !== undefined) return { failure };
    return { value: all.flatMap(({ value }) => value ?? []) as [ProbeClient, ...ProbeClient[]] };
  }

  probe(options: ProbeOptions = {}): Promise<Probe> {
    return this.harness.probe({
      ...options,
      headers: { ...this.detection.headers, ...options.headers },
    });
  }

  readonly describe = (failure: Failure): string => this.harness.secrets.describe(failure);
}
