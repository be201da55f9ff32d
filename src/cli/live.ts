import { clearLine, cursorTo } from "node:readline";
import type { Progress, Tick } from "../commands/progress.ts";
import { printable, shorten } from "../core/text.ts";
import { counted, formatCount, formatMs, formatRate } from "../core/units.ts";

/** Shows progress on stderr: one line that is redrawn on a terminal, plain lines in a pipe. */
export class Live {
  #nextPlainMs = 0;
  #checking = "";

  readonly show = (progress: Progress): void => {
    if (progress.kind === "contacting") this.#line(`Waiting for ${progress.address}`);
    else if (progress.kind === "opening") {
      this.#nextPlainMs = 0;
      this.#line(
        `Opening ${counted(progress.load.clients, "client")} on ${progress.target.address}`,
      );
    } else if (progress.kind === "started") {
      if (progress.load.warmupMs > 0)
        this.#line(`Warming up for ${formatMs(progress.load.warmupMs)}`);
    } else if (progress.kind === "checking") {
      this.#checking = `Checking ${progress.address}; idle checks hold for ${formatMs(progress.holdMs)}`;
      this.#line(this.#checking);
    } else if (progress.kind === "finding") {
      const { status, id, summary } = progress.finding;
      this.#keep(`${status.padEnd(10)} ${id}: ${summary}`);
      if (process.stderr.isTTY) this.#line(this.#checking);
    } else if (progress.kind !== "tick") {
      if (progress.kind === "done") this.#keep(progress.text);
      else this.#line(progress.text);
    } else if (process.stderr.isTTY || progress.elapsedMs >= this.#nextPlainMs) {
      // A log gets a line each second at first, and one a minute in a long run.
      this.#nextPlainMs = progress.elapsedMs + Math.min(60_000, progress.elapsedMs / 5);
      this.#line(tickText(progress));
    }
  };

  clear(): void {
    if (!process.stderr.isTTY) return;
    cursorTo(process.stderr, 0);
    clearLine(process.stderr, 0);
  }

  #keep(text: string): void {
    this.clear();
    process.stderr.write(`${shorten(printable(text), 80)}\n`);
  }

  #line(text: string): void {
    this.clear();
    const { isTTY, columns } = process.stderr;
    process.stderr.write(
      isTTY ? shorten(printable(text), (columns || 80) - 1) : `${printable(text)}\n`,
    );
  }
}

function tickText({ elapsedMs, ok, failed, inFlight, perSecond, latencyMs }: Tick): string {
  const p99 = latencyMs ? `, p99 ${formatMs(latencyMs.p99)}` : "";
  const counts = `${formatCount(ok)} ok, ${formatCount(failed)} failed, ${formatCount(inFlight)} in flight`;
  return `${formatMs(elapsedMs)}: ${counts}; now ${formatRate(perSecond)}${p99}`;
}
