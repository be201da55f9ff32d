// The command line without the cost of a process. Signals and real pipes need `cli` in programs.js.
import { createRequire } from "node:module";
import { Writable } from "node:stream";

// Loaded by Node itself, which is quicker than by way of Vite.
export const { main } = createRequire(import.meta.url)("../../dist/cli/main.js");

export const inProcess = (...argv) => inProcessWith(() => {}, ...argv);

/** `onStderr` gets all that has been written there so far. */
export async function inProcessWith(onStderr, ...argv) {
  const written = { stdout: "", stderr: "" };
  const streamTo = (name) =>
    new Writable({
      write(chunk, _encoding, done) {
        written[name] += chunk;
        if (name === "stderr") onStderr(written.stderr);
        done();
      },
    });
  const streams = { stdout: streamTo("stdout"), stderr: streamTo("stderr") };
  const code = await main(argv.map(String), streams);
  return { code, ...written };
}
