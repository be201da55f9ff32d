import { CREDENTIAL_NAME, MASK } from "./secrets.ts";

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
    if (FLAG.test(before) && CREDENTIAL_NAME.test(before)) return MASK;
    const isPackage = PACKAGE.test(word) && RUNNER.test(command.slice(0, at).join(" "));
    return isPackage || SCRIPT.test(word) ? word : MASK;
  });
