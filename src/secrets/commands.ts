// What may be shown of a child process: its command line and its environment.
import { MASK, mayNameCredential, type Named } from "./credentials.ts";

const FLAG = /^(-[a-z]|--[a-z][a-z-]*)$/;
const SCRIPT = /^([A-Z]:)?[\w@./\\-]+\.([cm]?[jt]s|py|rb|php|sh|jar|dll)$/;
const PACKAGE = /^(@[a-z\d-]+\/)?[a-z][a-z\d._-]*(@[\w.]+)?$/;
/** All that may come before the name of a package or a module. */
const RUNNER = /(^|[/\\])((npx|bunx|uvx)( -y| --yes)?|python[\d.]* -m)$/;

/** A command with `***` for each argument but those that only say what is run: scripts, packages and flags. */
export const maskCommand = (command: string[]): string[] =>
  command.map((word, at) => {
    const before = command[at - 1] ?? "";
    if (at === 0 || FLAG.test(word)) return word;
    if (FLAG.test(before) && mayNameCredential(before)) return MASK;
    const isPackage = PACKAGE.test(word) && RUNNER.test(command.slice(0, at).join(" "));
    return isPackage || SCRIPT.test(word) ? word : MASK;
  });

/** Each argument that `maskCommand` leaves out, named by its flag. */
export function secretsInCommand(command: string[]): Named[] {
  const shown = maskCommand(command);
  return command.flatMap((arg, at): Named[] => {
    const [, flag = command[at - 1] ?? "", value = arg] =
      /^(--?[a-z-]+)(?:=|$)(.*)/s.exec(arg) ?? [];
    return arg === shown[at] ? [] : [[flag, value]];
  });
}

/** These describe the machine, and hiding them would blank out the paths in an error. */
const HARMLESS_VARIABLE =
  /^(_|(OLD)?PWD|INIT_CWD|HOME|PATH|SHELL|USER|LOGNAME|HOSTNAME|LANG|LC_\w+|TERM|TMPDIR|NODE)$/i;

/** npm sets dozens of variables, which hold its paths and its settings. */
const isHarmlessVariable = (name: string): boolean =>
  HARMLESS_VARIABLE.test(name) || (/^npm_/i.test(name) && !mayNameCredential(name));

/** A child can echo any of its environment. */
export const secretsInEnvironment = (env: NodeJS.ProcessEnv): Named[] =>
  Object.entries(env).flatMap(([name, value = ""]): Named[] =>
    isHarmlessVariable(name) ? [] : [[name, value]],
  );
