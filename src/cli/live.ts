import { clearLine, cursorTo } from "node:readline";
import type { Progress, Tick } from "../commands/progress.ts";
import { printable, shorten } from "../core/text.ts";
import { counted, formatCount, formatMs, formatRate } from "../core/units.ts";

/** How far our clock may be from that of a thread which drives the load. */
const CLOCK_SLACK_MS = 100;

/** Shows progress on stderr: one line that is redrawn on a terminal, plain lines in a pipe. */
export class Live {
  #status = "";
  #startMs = 0;
  #durationMs: number | undefined;
  #nextPlainMs = 0;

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
        this.#keep(fitted(`${status} ${id}: ${summary}`));
        if (process.stderr.isTTY) this.#redraw(this.#status);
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
    if (!process.stderr.isTTY) return;
    cursorTo(process.stderr, 0);
    clearLine(process.stderr, 0);
  }

  #tick({ elapsedMs, ok, failed, inFlight, perSecond, latencyMs }: Tick): void {
    // The last second of a run is cut short, and would show a rate that never was.
    if (elapsedMs > performance.now() - this.#startMs + CLOCK_SLACK_MS) return;
    if (!process.stderr.isTTY && elapsedMs < this.#nextPlainMs) return;
    // A log gets a line each second at first, and one a minute in a long run.
    this.#nextPlainMs = elapsedMs + Math.min(60_000, elapsedMs / 5);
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
    process.stderr.write(`${printable(text)}\n`);
  }

  #redraw(status: string): void {
    this.#status = status;
    this.clear();
    process.stderr.write(fitted(status) + (process.stderr.isTTY ? "" : "\n"));
  }
}

/** One line of the terminal. A log gets all of it. */
function fitted(text: string): string {
  const { isTTY, columns } = process.stderr;
  return isTTY ? shorten(printable(text), (columns || 80) - 1) : printable(text);
}
