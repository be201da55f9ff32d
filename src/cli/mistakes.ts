// What people type by mistake, and what to tell them.
import type { Command } from "commander";
import { StartError } from "../core/start-error.ts";
import type { Invocation } from "../result/command-line.ts";
import type { Terminal } from "./terminal.ts";

/** On this machine there is no doubt about the scheme. Elsewhere, a guess could send a token in the clear. */
export const withLocalScheme = (word: string): string =>
  /^(localhost|127\.0\.0\.1|\[::1\]):\d+\//.test(word) ? `http://${word}` : word;

/** Our flags, under the names that other load testers give them. */
const OTHER_NAMES: Record<string, string[]> = {
  "--rate": ["-r", "--rps", "--qps"],
  "--clients": ["-u", "--users", "--vus", "--concurrency", "--connections"],
  "--count": ["--requests", "--iterations"],
  "--assert": ["--threshold"],
};

const STDIO_HINT = "Put -- before a stdio server's command";

/** Rewords an error of commander's, which would quote a mistyped `--heder=secret` or a URL whole. */
export function explainUsage(text: string): string {
  if (text.includes("too many arguments"))
    return `${text}${STDIO_HINT}, and quotes around a header, JSON or a threshold.\n`;
  if (/unknown command '[^']*[/:.]/.test(text))
    return "error: the command comes before the target, as in: mcp-soak run URL\n";
  const flag = /unknown option '(--[^=']+|-.)/.exec(text)?.[1];
  if (flag === undefined) return text;
  const ours =
    Object.keys(OTHER_NAMES).find((name) => OTHER_NAMES[name]?.includes(flag)) ??
    /\(Did you mean (.+)\?\)\n$/.exec(text)?.[1];
  const hint = ours ? `Did you mean ${ours}?` : `--help lists the flags. ${STDIO_HINT}.`;
  return `error: unknown option '${flag}'\n${hint}\n`;
}

/** A server that ignored one of these would pass a test that was never made. */
const DECISIVE_FLAGS = ["--tool", "--slow-tool", "--assert", "--baseline"];

export function refuseLateFlags({ options, stdioCommand }: Invocation): void {
  const late = DECISIVE_FLAGS.find(
    (name) => stdioCommand?.includes(name) && !options.some(({ flag }) => flag === name),
  );
  if (late === undefined) return;
  throw new StartError(
    `${late} comes after --, so it would go to the server. Put mcp-soak's flags before --.\nIf it is the server's own flag, write it as ${late}=VALUE.`,
  );
}

/** A client's credentials have no flags, as other users of a machine can read a command line. */
export function refuseOAuthWithoutScenario({ name, options, operands }: Invocation): void {
  const stray = options.find(({ flag }) => flag === "--issuer" || flag === "--resource");
  if (stray && name !== "login" && operands.every((operand) => operand.includes("://")))
    throw new StartError(
      `${stray.flag} is for OAuth, which needs a scenario file with target.auth.clientId.`,
    );
}

/** These say what is tested, so the last must not quietly win. */
const SUBJECT_FLAG = /^--((\w+-)?(tool|args)|url|server|baseline)$/;

/** Commander keeps only the last value of a flag that is not repeatable. */
export function watchRepeats(command: Command, terminal: Terminal): void {
  for (const option of command.options.filter(({ required, parseArg }) => required && !parseArg)) {
    const { long = "" } = option;
    const values = new Set<string>();
    command.on(`option:${option.name()}`, (value: string) => {
      if (values.has(value) || values.add(value).size < 2) return;
      if (!SUBJECT_FLAG.test(long))
        return terminal.tell(`${long} was given twice, and the last one counts.`);
      const advice = /^--(tool|args)$/.test(long)
        ? "To call several tools, write a scenario: `mcp-soak init` drafts one, and docs/scenarios.md explains it."
        : "Keep one.";
      throw new StartError(`${long} was given twice, and takes one value. ${advice}`);
    });
  }
}

export function refuseNoTarget(
  command: Command,
  { name, operands, stdioCommand }: Invocation,
): void {
  const takesOne = command.registeredArguments.some(({ variadic }) => !variadic);
  if (takesOne && operands.length === 0 && !stdioCommand && !command.getOptionValue("url"))
    throw new StartError(
      `Name a target: mcp-soak ${name} ${command.usage()}\n\`mcp-soak ${name} --help\` has examples.`,
    );
}

/** A server's script or command line, in the place of a URL or a scenario file. */
export const looksLikeProgram = (target: string): boolean =>
  !/:\/\/|\.(ya?ml|jsonc?|toml)$/i.test(target) && /\S\s+\S|^[^:]+\.([cm]?[jt]s|py)$/.test(target);

export function refuseProgram(target: string): void {
  if (looksLikeProgram(target))
    throw new StartError(`The target is no URL. ${STDIO_HINT}, as in: -- node server.js`);
}

/** cmd.exe keeps single quotes, and Windows PowerShell drops the double ones inside them. */
export const JSON_QUOTING_HINT =
  process.platform === "win32"
    ? 'In cmd, quote it as "{\\"q\\":\\"x\\"}"; a scenario file needs no quoting.'
    : `Quote it for the shell, as in '{"q": "x"}'.`;
