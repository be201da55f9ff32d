import { parseJson } from "../core/json.ts";
import { maskCommand } from "../secrets/commands.ts";
import { isCredentialSetting, MASK } from "../secrets/credentials.ts";
import { maskCredentials } from "../secrets/in-json.ts";
import { maskUrl } from "../secrets/urls.ts";

/** A command line as it was understood, secrets and all. */
export interface Invocation {
  name: string;
  operands: string[];
  /** Long names. A switch has no value. */
  options: { flag: string; value?: string }[];
  stdioCommand: string[] | undefined;
}

/** Where the result goes is no part of the measurement. */
const OUTPUT_FLAGS = ["--json", "--output", "--live", "--trace"];

/** A line for a POSIX shell that repeats a job, with `***` in place of each secret. */
export function commandLine(invocation: Invocation, seed: number | undefined): string {
  const { name, operands, stdioCommand } = invocation;
  const options = invocation.options.filter(({ flag }) => !OUTPUT_FLAGS.includes(flag));
  if (seed !== undefined && !options.some(({ flag }) => flag === "--seed"))
    options.push({ flag: "--seed", value: String(seed) });
  const words = [
    ...["mcp-soak", name, ...operands.map(maskIfUrl)],
    ...options.flatMap(({ flag, value }) =>
      value === undefined ? [flag] : [flag, maskValue(flag, value)],
    ),
    ...(stdioCommand ? ["--", ...maskCommand(stdioCommand)] : []),
  ];
  return words.map(quoted).join(" ");
}

function maskValue(flag: string, value: string): string {
  if (flag.endsWith("-header") && value.includes(":")) return `${value.split(":")[0]}: ${MASK}`;
  if (flag.endsWith("-command") || isCredentialSetting(flag, value) || value.includes("-----BEGIN"))
    return MASK;
  const json = flag.endsWith("args") ? parseJson(value) : undefined;
  if (json === undefined) return maskIfUrl(value);
  // Reports fold runs of spaces, which would change the arguments.
  return JSON.stringify(maskCredentials(json)).replace(/(?<= ) /g, "\\u0020");
}

const maskIfUrl = (word: string): string =>
  /^\s*https?:/i.test(word) && URL.canParse(word) ? maskUrl(word) : word;

const quoted = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
