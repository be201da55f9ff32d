import type { Socket } from "node:net";
import { isHogging } from "../io/hogging.ts";
import type { Dialer } from "./dialer.ts";
import { type Parsed, ResponseParser } from "./response-parser.ts";

// These three are undici's, so that connections last as long as the official client's do.
const DEFAULT_IDLE_MS = 4000;
const MAX_IDLE_MS = 600_000;
/** How long before the server's hint says so we close, so that no request crosses its closing. */
const HINT_MARGIN_MS = 2000;

/** Every plain socket of a thread reads into this. Node would allocate 64 KB for each read. */
const readBuffer = Buffer.allocUnsafeSlow(256 * 1024);

/** The one exchange that a connection is carrying. */
export interface ConnectionUser {
  /** The connection can take its request. */
  onReady(): void;
  /** Returns false to stop the reading until `resume`. */
  onRead(parsed: Parsed, atMs: number): boolean;
  /** With no error, the connection's end was the end of the body. */
  onClosed(error: Error | undefined): void;
}

export interface ConnectionOwner {
  /** Idle connections are left for the server to close, whatever it hints. */
  readonly neverExpires: boolean;
  onIdle(connection: Http1Connection): void;
  onGone(connection: Http1Connection): void;
}

/** One socket, which carries one exchange at a time. It never sends a request a second time. */
export class Http1Connection {
  /** Hears when it closes, having been open. */
  onDisconnect: (() => void) | undefined;
  readonly #owner: ConnectionOwner;
  readonly #dialer: Dialer;
  readonly #parser = new ResponseParser();
  #socket: Socket | undefined;
  #user: ConnectionUser | undefined;
  #isClosed = false;
  #askedToClose = false;
  #idleUntilMs = Infinity;
  #idleTimer: NodeJS.Timeout | undefined;
  #idleTimerDueMs = Infinity;

  constructor(owner: ConnectionOwner, dialer: Dialer) {
    this.#owner = owner;
    this.#dialer = dialer;
  }

  /** Connects first, if this is the first use. */
  carry(user: ConnectionUser): void {
    this.#user = user;
    if (this.#socket === undefined) this.#connect();
    else {
      this.#socket.ref();
      user.onReady();
    }
  }

  /** `head` has one byte a character, and lacks the length and the blank line. */
  write(head: string, body: string | undefined, asksToClose: boolean): void {
    const socket = this.#socket as Socket;
    this.#parser.expectResponse();
    this.#askedToClose = asksToClose;
    if (body === undefined) {
      socket.write(`${head}\r\n`, "latin1");
      return;
    }
    // Counting joins a string's pieces in place. The call keeps `body`, and would keep such a copy from the collector.
    const ascii = `${head}content-length: ${body.length}\r\n\r\n${body}`;
    // ASCII is the same in both encodings, and Latin-1 is written by plain copying.
    if (Buffer.byteLength(ascii) === ascii.length) socket.write(ascii, "latin1");
    else {
      const bytes = Buffer.from(body);
      socket.cork();
      socket.write(`${head}content-length: ${bytes.length}\r\n\r\n`, "latin1");
      socket.write(bytes);
      socket.uncork();
    }
  }

  resume(): void {
    this.#socket?.resume();
  }

  /** Its user hears nothing more. */
  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#user = undefined;
    clearTimeout(this.#idleTimer);
    this.#dialer.hangUp();
    this.#owner.onGone(this);
    if (this.#socket !== undefined) this.onDisconnect?.();
  }

  /** Closes it, and tells its user why. */
  fail(error: Error | undefined): void {
    const user = this.#user;
    this.close();
    user?.onClosed(error);
  }

  #connect(): void {
    const callback = (length: number) => {
      const bytes = Buffer.allocUnsafe(length);
      readBuffer.copy(bytes, 0, 0, length);
      return this.#read(bytes);
    };
    this.#dialer.dial({ buffer: readBuffer, callback }).then(
      (socket) => this.#adopt(socket),
      (error: Error) => this.fail(error),
    );
  }

  #adopt(socket: Socket): void {
    if (this.#isClosed) return;
    this.#socket = socket;
    const ended = () => this.#lose(undefined);
    // Under TLS the bytes come this way instead.
    socket.on("data", (bytes: Buffer) => this.#read(bytes));
    socket.on("error", (error) => this.#lose(error));
    socket.on("end", ended).on("close", ended);
    this.#user?.onReady();
  }

  #read(bytes: Buffer): boolean {
    const atMs = performance.now();
    const user = this.#user;
    if (this.#isClosed) return false;
    const parsed = this.#parser.read(bytes);
    // The connection is free before its user hears of the end, and wants one for its next call.
    if (parsed.error !== undefined) this.close();
    else if (parsed.isComplete && user !== undefined) this.#release(atMs);
    else if (!this.#parser.keepsAlive && user === undefined) this.close();
    const wantsMore = user === undefined || user.onRead(parsed, atMs) || parsed.isComplete;
    if (wantsMore && !isHogging(bytes.length)) return true;
    this.#socket?.pause();
    if (wantsMore) setImmediate(() => this.resume());
    return false;
  }

  #release(atMs: number): void {
    const { keepsAlive, keepAliveHintMs: hintMs } = this.#parser;
    const hintedMs = hintMs === undefined ? DEFAULT_IDLE_MS : hintMs - HINT_MARGIN_MS;
    const idleMs = this.#owner.neverExpires ? Infinity : Math.min(hintedMs, MAX_IDLE_MS);
    if (!keepsAlive || this.#askedToClose || idleMs <= 0) {
      this.close();
      return;
    }
    this.#user = undefined;
    this.#socket?.unref();
    this.#idleUntilMs = atMs + idleMs;
    if (this.#idleUntilMs < this.#idleTimerDueMs) this.#armIdleTimer();
    this.#owner.onIdle(this);
  }

  /** The timer is not moved with every call. When it fires, it looks at what is due by then. */
  #armIdleTimer(): void {
    clearTimeout(this.#idleTimer);
    this.#idleTimerDueMs = this.#idleUntilMs;
    const look = () => {
      this.#idleTimerDueMs = Infinity;
      if (this.#user !== undefined) return;
      if (performance.now() >= this.#idleUntilMs) this.close();
      else this.#armIdleTimer();
    };
    this.#idleTimer = setTimeout(look, Math.max(1, this.#idleUntilMs - performance.now())).unref();
  }

  #lose(error: NodeJS.ErrnoException | undefined): void {
    if (this.#isClosed) return;
    // A server that closes with some of the request unread causes a reset in place of an end.
    const isOrderly = error === undefined || error.code === "ECONNRESET";
    if (isOrderly && this.#parser.endsWithConnection) this.fail(undefined);
    else this.fail(error ?? new Error("other side closed"));
  }
}
