import type { Socket } from "node:net";
import { Child } from "../core/child.ts";
import { writeDirectly } from "../core/direct-write.ts";
import { type Failure, systemFailure } from "../core/failure.ts";
import { parseJson } from "../core/json.ts";
import { tooLarge } from "./failures.ts";
import { Lines } from "./lines.ts";
import type { Inbox, Outgoing, Transport, TransportContext } from "./types.ts";

const KEPT_STDERR_CHARS = 16 * 1024;
/** How long output may trail the exit, where some other process holds the pipes open. */
const TRAILING_MS = 200;

export interface StdioTarget {
  command: string[];
  /** Added to our own environment. */
  env?: Record<string, string> | undefined;
}

/** One server process, spoken to in lines of JSON. */
export class Stdio implements Transport {
  readonly #target: StdioTarget;
  readonly #inbox: Inbox;
  readonly #context: TransportContext;
  /** Kept here while the pipe is full, where a call that expires can still be taken back. */
  readonly #backlog = new Set<Outgoing>();
  #child: Child | undefined;
  #stderr = "";

  constructor(target: StdioTarget, inbox: Inbox, context: TransportContext) {
    this.#target = target;
    this.#inbox = inbox;
    this.#context = context;
  }

  async open(): Promise<Failure | undefined> {
    const child = await this.#spawn().catch((error: Error) => error);
    if (child instanceof Error) return systemFailure("connect", "cannot start the command", child);

    const { stdin, stdout, stderr } = child.process;
    const { maxMessageBytes } = this.#context;
    const lines = new Lines((line, atMs) => {
      if (line !== "") this.#inbox.receive(parseJson(line), line, atMs);
    }, maxMessageBytes);
    stdout?.on("data", (chunk: Buffer) => {
      if (lines.feed(chunk, performance.now())) return;
      stdout.destroy();
      this.#inbox.lose(tooLarge(maxMessageBytes), performance.now());
    });
    stderr?.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-KEPT_STDERR_CHARS);
    });
    if (stdin) writeDirectly(stdin);
    this.#context.meter?.watch(stdout as Socket, stdin as Socket);
    stdin?.on("drain", () => this.#flush());
    child.process.once("exit", () =>
      setTimeout(() => this.#reportExit(child), TRAILING_MS).unref(),
    );
    child.process.once("close", () => this.#reportExit(child));
    return undefined;
  }

  send(message: Outgoing): void {
    if (this.#backlog.size === 0 && this.#hasRoom) this.#write(message);
    else {
      this.#backlog.add(message);
      message.carrier = { release: () => this.#backlog.delete(message) };
    }
  }

  async close(): Promise<void> {
    await this.#child?.stop();
  }

  #spawn(): Promise<Child> {
    return new Promise((resolve, reject) => {
      const child = new Child(this.#target.command, { ...process.env, ...this.#target.env });
      this.#child = child;
      child.process.once("spawn", () => resolve(child)).once("error", reject);
    });
  }

  get #hasRoom(): boolean {
    return !this.#child?.process.stdin?.writableNeedDrain;
  }

  #flush(): void {
    for (const message of this.#backlog) {
      if (!this.#hasRoom) return;
      this.#backlog.delete(message);
      this.#write(message);
    }
  }

  #write(message: Outgoing): void {
    const atMs = performance.now();
    message.sentMs ??= atMs;
    this.#child?.process.stdin?.write(`${message.body}\n`);
    if (!message.awaitsResponse) message.settle(undefined, atMs);
  }

  #reportExit({ process: { exitCode, signalCode } }: Child): void {
    const reason = `the server exited with ${signalCode ?? `code ${exitCode}`}`;
    this.#inbox.lose(
      { kind: "process-exit", reason, detail: gist(this.#stderr) },
      performance.now(),
    );
  }
}

/** The last line that names an error, or else the last line: stack frames explain little. */
function gist(stderr: string): string | undefined {
  const lines = stderr.split("\n").filter((line) => !/^\s*(at |$)/.test(line));
  return lines.findLast((line) => /(error|exception|panic|fatal)\b.*:/i.test(line)) ?? lines.at(-1);
}
