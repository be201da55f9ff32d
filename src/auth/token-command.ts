import { isObject, parseJson } from "../core/json.ts";
import { formatBytes, formatMs } from "../core/units.ts";
import { unlessAborted, within } from "../core/waiting.ts";
import { Child } from "../io/child.ts";
import { type FetchToken, MAX_TOKEN_CHARS, tokenIn } from "./tokens.ts";

/** Time for a cloud's own command to start and log in. One that takes longer is waiting for a person. */
const COMMAND_MS = 60_000;
/** How long output may trail the exit, where a helper that lives on holds the pipes open. */
const TRAILING_MS = 1000;

/** The command prints a token, or a token endpoint's JSON. */
export const tokensFromCommand =
  (command: string[]): FetchToken =>
  async (_hide, unwanted) => {
    const child = new Child(command);
    const output = await within(COMMAND_MS, unlessAborted(unwanted, outputOf(child))).finally(() =>
      child.stop(),
    );
    if (output === undefined)
      throw new Error(`the token command did not end within ${formatMs(COMMAND_MS)}`);
    const json = parseJson(output);
    return tokenIn(isObject(json) ? json : { access_token: output.replace(/^Bearer /i, "") });
  };

function outputOf({ process: child }: Child): Promise<string> {
  return new Promise((resolve, reject) => {
    const fail = (how: string) => reject(new Error(`the token command ${how}`));
    let [output, complaints] = ["", ""];
    child.stdin?.end();
    child.stdout?.setEncoding("utf8").on("data", (text: string) => {
      if (output.length <= MAX_TOKEN_CHARS) output += text;
      if (output.length > MAX_TOKEN_CHARS) fail(`printed over ${formatBytes(MAX_TOKEN_CHARS)}`);
    });
    child.stderr?.setEncoding("utf8").on("data", (text: string) => {
      if (complaints.length <= MAX_TOKEN_CHARS) complaints += text;
    });
    const conclude = () => {
      const { exitCode, signalCode } = child;
      if (exitCode === 0) resolve(output.trim());
      else fail(`exited with ${signalCode ?? `code ${exitCode}`}. ${complaints}`);
    };
    child.once("error", ({ message }) => fail(`cannot start: ${message}`));
    child.once("close", conclude).once("exit", () => setTimeout(conclude, TRAILING_MS).unref());
  });
}
