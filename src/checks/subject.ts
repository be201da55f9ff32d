import { BUILT_IN } from "../core/built-in.ts";
import type { Failure } from "../core/failure.ts";
import type { Contact } from "../mcp/detect.ts";
import type { Outcome } from "../mcp/handshake.ts";
import type { CheckId } from "./all.ts";
import type { Lab, Probe, Variation } from "./lab.ts";
import { toolsToCall } from "./named-tools.ts";
import type { NamedTools } from "./plan.ts";
import type { Approach, Way } from "./ways.ts";

export type Visitor = Contact & Probe;

/** Asks the built-in server to leave out what protects its streams. */
export const BARE = { [BUILT_IN.bareHeader]: "1" };

/** The target of a check: how it speaks, and the means to visit it again. */
export class Subject {
  readonly lab: Lab;
  readonly approach: Approach;
  readonly ways: Way[];
  readonly tools: NamedTools;
  readonly isHttp: boolean;
  readonly isBuiltIn: boolean;
  /** Resolves once those of these checks that run are over. */
  readonly after: (isAwaited: (id: CheckId) => boolean) => Promise<unknown>;
  /** A comparison of tool lists that is under way, which a change would spoil. */
  comparing: Promise<unknown> | undefined;

  constructor(lab: Lab, approach: Approach, after: Subject["after"]) {
    const [way] = approach.ways;
    this.lab = lab;
    this.approach = approach;
    this.ways = approach.ways;
    this.after = after;
    this.isHttp = lab.plan.target.kind === "http";
    this.isBuiltIn = way?.serverInfo.name === BUILT_IN.name;
    this.tools = toolsToCall(lab, way, this.isBuiltIn);
  }

  /** A new client with a session of its own. One lost handshake is not held against the target. */
  async visit(way: Way, variation: Variation = {}): Promise<Outcome<Visitor>> {
    const probe = await this.probe(variation);
    const open = () =>
      probe.detector.attempt(
        way.protocol.transport,
        way.protocol.version,
        this.lab.plan.timeoutMs,
        variation.timeoutMs,
      );
    const first = await open();
    const { value, failure } = first.failure?.kind === "stream-cut" ? await open() : first;
    return failure === undefined ? { value: { ...value, ...probe } } : { failure };
  }

  probe(variation: Variation = {}): Promise<Probe> {
    return this.lab.probe({
      ...variation,
      headers: { ...this.approach.headers, ...variation.headers },
    });
  }

  describe(failure: Failure): string {
    return this.lab.secrets.describe(failure);
  }
}
