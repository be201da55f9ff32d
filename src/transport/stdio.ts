import type { Socket } from "node:net";
import { type Failure, systemFailure } from "../core/failure.ts";
import { Child } from "../io/child.ts";
import { isHogging } from "../io/hogging.ts";
import { parseReceived } from "../io/nesting.ts";
import { Lines } from "./lines.ts";
import type { Inbox, Outgoing, Transport, TransportContext } from "./transport.ts";

/** A shorter line cannot be a message, and is not parsed. */
const SHORTEST_REPLY = '{"id":0,"error":0}';
/** Enough for the error above a long stack trace. */
const KEPT_STDERR_CHARS = 16 * 1024;
/** How far apart an exit and the end of its pipes may be, before one is taken without the other. */
const TRAILING_MS = 1000;

export interface StdioTarget {
  kind: "stdio";
  command: string[];
  /** Added to our own environment. A variable that is undefined is taken out of it. */
  env?: Record<string, string | undefined> | undefined;
  cwd?: string | undefined;
  /** Our variables that the client from whose config it comes would not pass on. */
  withheld?: string[] | undefined;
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

    // All three are pipes, which are sockets.
    const [stdin, stdout, stderr] = child.process.stdio as unknown as [Socket, Socket, Socket];
    this.#context.meter?.watch(stdout, stdin);
    this.#read(stdout);
    stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-KEPT_STDERR_CHARS);
    });
    stdin.on("drain", () => this.#flush());

    const reportEnd = () => this.#reportEnd(child);
    const reportSoon = () => setTimeout(() => setImmediate(reportEnd), TRAILING_MS).unref();
    child.process.once("close", reportEnd).once("exit", reportSoon);
    stdout.once("end", reportSoon);
    stdin.once("error", reportSoon);
    return undefined;
  }

  send(message: Outgoing): void {
    if (this.#backlog.size === 0 && this.#hasRoom) this.#write(message);
    else {
      this.#backlog.add(message);
      message.carrier = { release: () => this.#backlog.delete(message) };
    }
  }

  endInput(): Promise<true> {
    this.#child?.process.stdin?.end();
    return new Promise((resolve) => this.#child?.process.once("exit", () => resolve(true)));
  }

  async close(): Promise<void> {
    await this.#child?.stop();
  }

  #spawn(): Promise<Child> {
    return new Promise((resolve, reject) => {
      const { command, env, cwd } = this.#target;
      const child = new Child(command, { ...process.env, ...env }, cwd);
      this.#child = child;
      child.process.once("spawn", () => resolve(child)).once("error", reject);
    });
  }

  #read(stdout: Socket): void {
    const lines = new Lines((line, bytes, atMs) => {
      if (line === "") return;
      // Failing to parse is slow, and one read may hold 30,000 short lines.
      const message = line.length < SHORTEST_REPLY.length ? undefined : parseReceived(line);
      this.#inbox.receive(message, line, bytes, atMs);
    }, this.#context.maxMessageBytes);
    stdout.once("close", () => lines.close());
    stdout.on("data", (chunk: Buffer) => {
      const overflow = lines.feed(chunk, performance.now());
      if (overflow !== undefined) {
        stdout.pause().destroy();
        this.#inbox.lose(overflow, performance.now());
      } else if (isHogging(chunk.length)) {
        stdout.pause();
        setImmediate(() => stdout.resume());
      }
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

  #reportEnd({ process: { exitCode, signalCode } }: Child): void {
    const how = signalCode ?? (exitCode === null ? undefined : `code ${exitCode}`);
    const reason = how ? `the server exited with ${how}` : "the server closed its input or output";
    this.#inbox.lose(
      { kind: "process-exit", reason, detail: gist(this.#stderr) },
      performance.now(),
    );
  }
}

/** The last line that names an error, or else the last line: stack frames explain little. */
function gist(stderr: string): string | undefined {
  // A line that lost its start may begin inside a secret, whose rest would not be recognised.
  const whole = stderr.split("\n").slice(stderr.length < KEPT_STDERR_CHARS ? 0 : 1);
  const lines = whole.filter((line) => !/^\s*(at |$)/.test(line));
  return lines.findLast((line) => /(error|exception|panic|fatal)\b.*:/i.test(line)) ?? lines.at(-1);
}
