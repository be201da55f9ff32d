import { readFileSync, statSync } from "node:fs";
import { formatBytes } from "../core/units.ts";
import { Mistake } from "./values.ts";

/** A UTF-8 file's text, without any byte order mark. */
export function readText(file: string, maxBytes: number): string | Mistake {
  const notText = new Mistake(
    `${file} is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8")`,
  );
  try {
    const stats = statSync(file);
    if (!stats.isFile()) return new Mistake(`${file} is not a file`);
    if (stats.size > maxBytes)
      return new Mistake(`${file} is larger than the limit of ${formatBytes(maxBytes)}`);
    const text = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
    return text.includes("\0") ? notText : text;
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === "ERR_ENCODING_INVALID_ENCODED_DATA") return notText;
    return new Mistake(code === "ENOENT" ? `there is no file ${file}` : message);
  }
}
