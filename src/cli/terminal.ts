import { fstatSync, writeFileSync } from "node:fs";
import type { Writable } from "node:stream";
import { promisify, styleText } from "node:util";
import type { Paint } from "../report/terminal.ts";
import { EXIT } from "./exit.ts";

/** The width to assume where a terminal does not give its own. */
export const DEFAULT_COLUMNS = 80;

export type OutputStream = Writable & { fd?: number; isTTY?: boolean; columns?: number };

/** Where a command line writes. `process` is one. */
export interface Outputs {
  stdout: OutputStream;
  stderr: OutputStream;
}

/** All that one command line gives back to its caller: text on two streams, and an exit code. */
export class Terminal {
  readonly stdout: OutputStream;
  readonly stderr: OutputStream;
  exitCode: number = EXIT.pass;

  constructor({ stdout, stderr }: Outputs) {
    this.stdout = stdout;
    this.stderr = stderr;
    // Neither a reader that goes away nor a full disk may end the load. `print` reports the latter.
    for (const stream of [stdout, stderr]) stream.on("error", () => {});
  }

  /** Writes to stdout, and tells whether that went well. A reader that left, such as `head`, is no fault. */
  async print(text: string): Promise<boolean> {
    const { stdout } = this;
    try {
      // To a file, the stream takes a short write on a filling disk for a whole one.
      if (stdout.fd !== undefined && fstatSync(stdout.fd).isFile()) writeFileSync(stdout.fd, text);
      else await promisify<string, void>(stdout.write.bind(stdout))(text);
      return true;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "EPIPE") return true;
      this.reportUnwritten("to stdout", error as Error);
      return false;
    }
  }

  /** A line for the person, on stderr, which leaves stdout to the result. */
  tell(line: string): void {
    this.stderr.write(`${line}\n`);
  }

  reportUnwritten(place: string, { message }: Error): void {
    this.tell(`Cannot write ${place}: ${message}`);
    this.exitCode ||= EXIT.inconclusive;
  }

  // One style at a time: given a list, Node 20 colours a pipe too.
  readonly paint: Paint = (styles, text) =>
    [styles]
      .flat()
      .reduce((painted, style) => styleText(style, painted, { stream: this.stdout }), text);
}
