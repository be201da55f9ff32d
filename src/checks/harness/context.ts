import { BUILT_IN } from "../../core/built-in.ts";
import type { Failure } from "../../core/failure.ts";
import type { OpenSession } from "../../mcp/detect.ts";
import type { Outcome } from "../../mcp/handshake.ts";
import type { Harness, Probe, ProbeOptions } from "./harness.ts";
import type { CheckId } from "./ids.ts";
import { toolsToCall } from "./named-tools.ts";
import type { NamedTools } from "./plan.ts";
import type { Detection, ProtocolVariant } from "./variants.ts";

export type ProbeClient = OpenSession & Probe;

/** Asks the built-in server to leave out what protects its streams. */
export const BARE = { [BUILT_IN.bareHeader]: "1" };

/** The target of a check: how it speaks, and the means to visit it again. */
export class CheckContext {
  readonly harness: Harness;
  readonly detection: Detection;
  readonly variants: ProtocolVariant[];
  readonly tools: NamedTools;
  readonly isHttp: boolean;
  readonly isBuiltIn: boolean;
  /** Resolves once those of these checks that run are over. */
  readonly after: (isAwaited: (id: CheckId) => boolean) => Promise<unknown>;
  /** A comparison of tool lists that is under way, which a change would spoil. */
  comparing: Promise<unknown> | undefined;

  constructor(harness: Harness, detection: Detection, after: CheckContext["after"]) {
    const [variant] = detection.variants;
    this.harness = harness;
    this.detection = detection;
    this.variants = detection.variants;
    this.after = after;
    this.isHttp = harness.plan.target.kind === "http";
    this.isBuiltIn = variant?.serverInfo.name === BUILT_IN.name;
    this.tools = toolsToCall(harness, variant, this.isBuiltIn);
  }

  /** A new client with a session of its own. One lost handshake is not held against the target. */
  async connect(
    variant: ProtocolVariant,
    options: ProbeOptions = {},
  ): Promise<Outcome<ProbeClient>> {
    const probe = await this.probe(options);
    const open = () =>
      probe.detector.open(
        variant.protocol.transport,
        variant.protocol.version,
        this.harness.plan.timeoutMs,
        options.timeoutMs,
      );
    const first = await open();
    const { value, failure } = first.failure?.kind === "stream-cut" ? await open() : first;
    return failure === undefined ? { value: { ...value, ...probe } } : { failure };
  }

  probe(options: ProbeOptions = {}): Promise<Probe> {
    return this.harness.probe({
      ...options,
      headers: { ...this.detection.headers, ...options.headers },
    });
  }

  describe(failure: Failure): string {
    return this.harness.secrets.describe(failure);
  }
}
