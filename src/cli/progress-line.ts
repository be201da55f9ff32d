import { clearLine, cursorTo } from "node:readline";
import type { Progress, Tick } from "../commands/progress.ts";
import { printable, shorten } from "../core/text.ts";
import { counted, formatCount, formatMs, formatRate } from "../core/units.ts";
import { DEFAULT_COLUMNS, type OutputStream } from "./terminal.ts";

/** How far our clock may be from that of a thread which drives the load. */
const CLOCK_SLACK_MS = 100;
/** A log gets a line each second at first, then each time the run has grown by this share. */
const LOG_GAP_SHARE = 0.2;
/** CI systems end a job that stays silent for a few minutes. */
const MAX_LOG_GAP_MS = 60_000;

/** Shows progress on stderr: one line that is redrawn on a terminal, plain lines in a pipe. */
export class ProgressLine {
  readonly #stream: OutputStream;
  #status = "";
  #startMs = 0;
  #durationMs: number | undefined;
  #nextPlainMs = 0;

  constructor(stream: OutputStream) {
    this.#stream = stream;
  }

  readonly show = (progress: Progress): void => {
    switch (progress.kind) {
      case "contacting":
        this.#redraw(`Waiting for ${progress.address}`);
        break;
      case "opening":
        this.#redraw(
          `Opening ${counted(progress.load.clients, "client")} on ${progress.target.address}`,
        );
        break;
      case "started": {
        const { warmupMs, durationMs } = progress.load;
        this.#startMs = performance.now() + warmupMs;
        this.#durationMs = durationMs;
        if (warmupMs > 0) this.#redraw(`Warming up for ${formatMs(warmupMs)}`);
        break;
      }
      case "tick":
        this.#tick(progress);
        break;
      case "checking": {
        const { address, holdMs } = progress;
        const hold = holdMs === undefined ? "" : `; idle checks hold for ${formatMs(holdMs)}`;
        this.#redraw(`Checking ${address}${hold}`);
        break;
      }
      case "finding": {
        const { status, id, summary } = progress.finding;
        if (status === "not-tested") break;
        this.#keep(this.#fitted(`${status} ${id}: ${summary}`));
        if (this.#stream.isTTY) this.#redraw(this.#status);
        break;
      }
      case "working":
        this.#redraw(progress.text);
        break;
      case "done":
        this.#keep(progress.text);
        break;
    }
  };

  clear(): void {
    if (!this.#stream.isTTY) return;
    cursorTo(this.#stream, 0);
    clearLine(this.#stream, 0);
  }

  #tick({ elapsedMs, ok, failed, inFlight, perSecond, latencyMs }: Tick): void {
    // The last second of a run is cut short, and would show a rate that never was.
    if (elapsedMs > performance.now() - this.#startMs + CLOCK_SLACK_MS) return;
    if (!this.#stream.isTTY && elapsedMs < this.#nextPlainMs) return;
    this.#nextPlainMs = elapsedMs + Math.min(MAX_LOG_GAP_MS, elapsedMs * LOG_GAP_SHARE);
    const durationMs = this.#durationMs;
    if (durationMs !== undefined && elapsedMs > durationMs) {
      if (inFlight > 0) this.#redraw(`Waiting for the last ${counted(inFlight, "call")}`);
      return;
    }
    const time = formatMs(elapsedMs) + (durationMs ? ` of ${formatMs(durationMs)}` : "");
    const counts = `${formatCount(ok)} ok, ${formatCount(failed)} failed, ${formatCount(inFlight)} in flight`;
    const p99 = latencyMs ? `, p99 ${formatMs(latencyMs.p99)}` : "";
    this.#redraw(`${time}: ${counts}; now ${formatRate(perSecond)}${p99}`);
  }

  #keep(text: string): void {
    this.clear();
    this.#stream.write(`${printable(text)}\n`);
  }

  #redraw(status: string): void {
    this.#status = status;
    this.clear();
    this.#stream.write(this.#fitted(status) + (this.#stream.isTTY ? "" : "\n"));
  }

  /** One line of the terminal. A log gets all of it. */
  #fitted(text: string): string {
    const { isTTY, columns } = this.#stream;
    return isTTY ? shorten(printable(text), (columns || DEFAULT_COLUMNS) - 1) : printable(text);
  }
}
