import { BUILT_IN } from "../core/built-in.ts";
import type { Failure } from "../core/failure.ts";
import { isObject, type JsonObject, valueAt } from "../core/json.ts";
import { StartError } from "../core/start-error.ts";
import type { Recording } from "../http/recording.ts";
import type { Call } from "../mcp/call.ts";
import { type Contact, untilRouted } from "../mcp/detect.ts";
import type { Outcome } from "../mcp/handshake.ts";
import { listTools, type Tool } from "../mcp/lists.ts";
import { HANDSHAKE_VERSIONS, isModern, type Protocol } from "../mcp/protocol.ts";
import { callProblems, headerParamsOf } from "../mcp/tools.ts";
import type { CheckId } from "./all.ts";
import type { Lab, Probe, Variation } from "./lab.ts";
import type { NamedTools, ToolUse } from "./plan.ts";

/** One way in which the endpoint speaks. */
export interface Way extends Contact {
  label: string;
  probe: Probe;
  /** Undefined where they could not be listed. */
  tools: Tool[] | undefined;
  hasSession: boolean;
}

export type Visitor = Contact & Probe;

export interface ToolCall {
  call: Call;
  progress: { atMs: number; params: JsonObject }[];
  /** The exchange that carried its events: its POST or, on legacy SSE, the stream. */
  recording: Recording | undefined;
}

export const BARE = { [BUILT_IN.bareHeader]: "1" };
export const IDENTITY = { "accept-encoding": "identity" };
const MAX_PROGRESS = 10_000;

/** The target of a check: how it speaks, and the means to visit it again. */
export class Subject {
  readonly lab: Lab;
  /** The first attempt at contact, made just as a client would. */
  readonly first: Probe;
  failure: Failure | undefined;
  readonly ways: Way[] = [];
  /** Ways that began to work and then failed. */
  readonly broken: { probe: Probe; failure: Failure }[] = [];
  tools: NamedTools;
  isBuiltIn = false;
  /** Resolves once those of these checks that run are over. */
  after: (isAwaited: (id: CheckId) => boolean) => Promise<unknown> = async () => {};
  /** A comparison of tool lists that is under way, which a change would spoil. */
  comparing: Promise<unknown> | undefined;
  /** Where compression alone stops contact, the other checks go on without it. */
  #headers: Record<string, string> = {};
  #lastToken = 0;

  private constructor(lab: Lab, first: Probe) {
    this.lab = lab;
    this.first = first;
    this.tools = lab.plan.tools;
  }

  static async meet(lab: Lab): Promise<Subject> {
    const subject = new Subject(lab, await lab.probe());
    await subject.#findWays();
    subject.#chooseTools();
    return subject;
  }

  get isHttp(): boolean {
    return "url" in this.lab.plan.target;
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
    return this.lab.probe({ ...variation, headers: { ...this.#headers, ...variation.headers } });
  }

  /** `onSent` gets the call's exchange while it is still under way. */
  async call(
    visitor: Visitor,
    use: ToolUse,
    { tracksProgress = true, onSent = (_: ToolCall["recording"], _token: number) => {} } = {},
  ): Promise<ToolCall> {
    const tool = this.ways.flatMap((way) => way.tools ?? []).find(({ name }) => name === use.name);
    const params = { name: use.name, arguments: use.args };
    const spec = {
      method: "tools/call",
      params,
      tracksProgress,
      headerParams: tool && headerParamsOf(tool),
    };
    const progress: ToolCall["progress"] = [];
    let recording: Recording | undefined;
    // A request that was turned away for its session never ran, so it is safe to send again.
    const call = await untilRouted(() => {
      const known = visitor.recordings.length;
      const answered = visitor.session.ask(
        spec,
        ++this.#lastToken,
        (_call, { method, params }, atMs) => {
          if (method && isObject(params) && progress.length < MAX_PROGRESS)
            progress.push({ atMs, params });
        },
      );
      recording =
        visitor.protocol.transport === "legacy-sse" ? streamOf(visitor) : visitor.recordings[known];
      onSent(recording, this.#lastToken);
      return answered;
    });
    return { call, progress, recording };
  }

  /** Calls the tool that makes a change. */
  async change(visitor: Visitor, use: ToolUse): Promise<ToolCall> {
    await this.comparing;
    return this.call(visitor, use);
  }

  describe(failure: Failure): string {
    return this.lab.secrets.describe(failure);
  }

  async #findWays(): Promise<void> {
    const { target } = this.lab.plan;
    let probe = this.first;
    const startMs = performance.now();
    let found = await probe.detector.detect();
    this.failure = found.failure;
    if (found.failure?.code === "NO_ENDPOINT") {
      probe = await this.lab.probe({ headers: IDENTITY });
      found = await probe.detector.attempt(
        "legacy-sse",
        target.protocol ?? HANDSHAKE_VERSIONS[0],
        2000,
      );
      if (found.value) this.#headers = IDENTITY;
    }
    if (found.value === undefined) return;
    const { protocol } = found.value;
    const patienceMs = 2000 + 2 * (performance.now() - startMs);
    await this.#addWay(found.value, probe);
    if (target.protocol !== undefined) return;
    const others = [
      isModern(protocol) && this.#tryWay(protocol.transport, patienceMs),
      // A Streamable HTTP server may answer this GET with silence, so the wait is short.
      protocol.transport === "streamable-http" &&
        !target.transport &&
        this.#tryWay("legacy-sse", patienceMs - 1500),
    ];
    await Promise.all(others);
  }

  async #tryWay(transport: Protocol["transport"], limitMs: number): Promise<void> {
    const probe = await this.lab.probe();
    const found = await probe.detector.attempt(
      transport,
      HANDSHAKE_VERSIONS[0],
      limitMs,
      this.lab.plan.timeoutMs,
    );
    if (found.value) await this.#addWay(found.value, probe);
    else if (found.isServed) this.broken.push({ probe, failure: found.failure });
  }

  async #addWay(contact: Contact, probe: Probe): Promise<void> {
    const { transport, version } = contact.protocol;
    const isLegacy = transport === "legacy-sse";
    const listed = await listTools(contact.session);
    const tools = listed.value ?? (await listTools(contact.session)).value;
    const hasSession =
      isLegacy ||
      probe.recordings.some(({ request }) => request.headers.includes("mcp-session-id"));
    this.ways.push({
      ...contact,
      label: isLegacy ? "legacy SSE" : version,
      probe,
      tools,
      hasSession,
    });
  }

  #chooseTools(): void {
    const [way] = this.ways;
    if (way === undefined) return;
    this.isBuiltIn = valueAt(way.serverInfo, ["name"]) === BUILT_IN.name;
    this.tools = {
      ...(this.isBuiltIn && builtInTools(this.lab.plan.holdMs)),
      ...Object.fromEntries(Object.entries(this.tools).filter(([, use]) => use !== undefined)),
    };

    const { tools } = way;
    if (tools === undefined) return;
    if (this.tools.echo) this.tools.echo = withStringArgument(this.tools.echo, tools);
    const problems = Object.values(this.tools).flatMap(
      ({ name, args }: ToolUse) => callProblems(name, args, tools, way.protocol).problems,
    );
    if (problems.length > 0)
      throw new StartError(
        [...new Set(problems)].map((text) => this.lab.secrets.excerpt(text, 600)).join("\n"),
      );
  }
}

/** The GET that a client holds open. */
export const streamOf = ({ recordings }: Probe): Recording | undefined =>
  recordings.findLast(({ request }) => request.method === "GET");

/** Often enough to time a cut, and no more. */
export const beatMs = (holdMs: number): number =>
  Math.round(Math.min(1000, Math.max(100, holdMs / 50)));

const builtInTools = (holdMs: number): NamedTools => ({
  slow: { name: "progress", args: { steps: 4, intervalMs: 500 } },
  long: {
    name: "progress",
    args: { steps: Math.ceil(holdMs / beatMs(holdMs)), intervalMs: beatMs(holdMs) },
  },
  echo: { name: "echo", args: {} },
  notify: { name: "notify", args: {} },
});

/** Finds the argument that an echo tool returns: its first string, a required one if there is any. */
function withStringArgument({ name }: ToolUse, tools: Tool[]): ToolUse {
  const tool = tools.find((one) => one.name === name);
  const [properties, required] = ["properties", "required"].map((key) =>
    valueAt(tool, ["inputSchema", key]),
  );
  const names = [
    ...(Array.isArray(required) ? required : []),
    ...Object.keys(isObject(properties) ? properties : {}),
  ];
  const argument = names.find((key) =>
    [valueAt(properties, [key, "type"])].flat().includes("string"),
  );
  if (tool && argument === undefined)
    throw new StartError(`--echo-tool: "${name}" takes no string argument.`);
  return { name, args: { [argument]: "mcp-soak" } };
}
