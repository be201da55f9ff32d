import { readFileSync, statSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { formatBytes } from "../core/units.ts";
import { Mistake } from "./values.ts";

export const beside = (folder: string, file: string): string =>
  isAbsolute(file) ? file : join(folder, file);

/** PowerShell's `>` and Excel's "Unicode Text" write UTF-16, and mark it. */
export const encodingOf = (bytes: Buffer) =>
  ({ fffe: "utf-16le", feff: "utf-16be" })[bytes.toString("hex", 0, 2)] ?? "utf-8";

/** A file's text, with no byte order mark and with `\n` at the end of each line. `name` is for messages. */
export function readText(file: string, maxBytes: number, name = file): string | Mistake {
  const notText = new Mistake(
    `${name} is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8")`,
  );
  try {
    const stats = statSync(file);
    if (!stats.isFile()) return new Mistake(`${name} is not a file`);
    if (stats.size > maxBytes)
      return new Mistake(`${name} is larger than the limit of ${formatBytes(maxBytes)}`);
    const bytes = readFileSync(file);
    const text = new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
    return text.includes("\0") ? notText : text.replace(/\r\n?/g, "\n");
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ERR_ENCODING_INVALID_ENCODED_DATA") return notText;
    return new Mistake(
      code === "ENOENT" ? `there is no file ${name}` : `${name} cannot be read (${code})`,
    );
  }
}
