import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";

/** Fields and records end in ASCII's separators, which no example holds. */
const RECORDER = `#!/bin/sh\nprintf '%s\\037' "\${0##*/}" "$@" "$(printf '\\036')" >> "$RECORD"\n`;
let count = 0;

/** Puts stand-ins for programs in a folder. Returns a function that has a real shell read a script, and gives the commands that it would have run. */
export function shellWith(programs, folder) {
  const bin = join(folder, "stand-ins");
  mkdirSync(bin);
  for (const name of programs)
    writeFileSync(join(name.startsWith("./") ? folder : bin, name), RECORDER, { mode: 0o755 });

  return async (script) => {
    const variables = [...script.matchAll(/\$\{?([A-Z_]+)/g)].map(([, name]) => [name, "value"]);
    const env = { ...Object.fromEntries(variables), PATH: bin, RECORD: join(bin, `${count++}`) };
    writeFileSync(env.RECORD, "");
    const { stderr } = await promisify(execFile)("/bin/sh", ["-ec", script], { cwd: folder, env });
    if (stderr !== "") throw new Error(stderr);
    const records = readFileSync(env.RECORD, "utf8").split("\x1f\x1e\x1f").slice(0, -1);
    return records.map((record) => record.split("\x1f"));
  };
}
