import type { Socket } from "node:net";

/** Counts connections and their bytes. It reads the sockets' own counters, so a call pays nothing. */
export class Meter {
  /** The long-lived event streams that the server has begun, and that are not over. */
  openStreams = 0;
  abandonedSessions = 0;
  readonly #open = new Set<{ input: Socket; output: Socket }>();
  readonly #past = { bytesSent: 0, bytesReceived: 0 };
  #peakConnections = 0;

  get openConnections(): number {
    return this.#open.size;
  }

  /** A process has one pipe each way; a connection is both. */
  watch(input: Socket, output = input): void {
    const link = { input, output };
    this.#open.add(link);
    this.#peakConnections = Math.max(this.#peakConnections, this.#open.size);
    input.once("close", () => {
      this.#open.delete(link);
      this.#past.bytesSent += output.bytesWritten;
      this.#past.bytesReceived += input.bytesRead;
    });
  }

  /** Forgets all that has passed so far. */
  restart(): void {
    const { bytesSent, bytesReceived } = this.read();
    this.#past.bytesSent -= bytesSent;
    this.#past.bytesReceived -= bytesReceived;
    this.#peakConnections = this.#open.size;
  }

  read() {
    const total = { ...this.#past, peakConnections: this.#peakConnections };
    for (const { input, output } of this.#open) {
      total.bytesSent += output.bytesWritten;
      total.bytesReceived += input.bytesRead;
    }
    return total;
  }
}
