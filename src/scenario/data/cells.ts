import { isObject, parseJson } from "../../core/json.ts";
import type { DataTable } from "../plan.ts";
import type { SchemaPlace } from "../schema-place.ts";
import { hasInexactInteger, Mistake } from "../values.ts";

const BOOLEANS = new Map([
  ...["true", "yes", "1"].map((word) => [word, true] as const),
  ...["false", "no", "0"].map((word) => [word, false] as const),
]);

/** Texts as the type that a schema asks for. They stay text wherever text is allowed, so `00123` keeps its zeros. */
export function typed(
  texts: string[],
  place: SchemaPlace,
  csv: DataTable["csv"],
  where: (row: number) => string,
): unknown[] | Mistake {
  const { types } = place;
  const type = ["string", "number", "integer", "boolean", "array", "object"].find((one) =>
    types.includes(one),
  );
  if (type === undefined || type === "string") return texts;
  const mark = type === "number" || type === "integer" ? decimalMark(texts, type, csv, where) : ".";
  if (mark instanceof Mistake) return mark;

  const values: unknown[] = [];
  for (const [row, text] of texts.entries()) {
    const isBlank = text.trim() === "";
    const value = isBlank ? undefined : read(text.trim(), type, mark);
    if (isRounded(text, value))
      return new Mistake(`${where(row)} holds an integer too large to send exactly`);
    if (value !== undefined || (isBlank && !place.isRequired)) values.push(value);
    else if (isBlank && types.includes("null")) values.push(null);
    else
      return new Mistake(
        `${where(row)}: the tool wants ${/^[aio]/.test(type) ? "an" : "a"} ${type}, not "${text}"`,
      );
  }
  return values;
}

/** A number with an exponent does not claim to be exact to its last digit. */
const isRounded = (text: string, value: unknown): boolean =>
  typeof value === "number"
    ? Math.abs(value) > Number.MAX_SAFE_INTEGER && !/e/i.test(text)
    : hasInexactInteger(value);

/** A cell as a number or a boolean, or undefined where it is not surely one. */
export type CellReader = (text: string, type: string) => unknown;

export function cellReader(column: string[], csv: DataTable["csv"]): CellReader {
  const mark = decimalMark(column, "number", csv, () => "");
  return (text, type) => {
    if (type === "boolean") return read(text.trim(), type, ".");
    if (type !== "number" || text.trim() === "") return undefined;
    if (mark instanceof Mistake && /[.,]/.test(text)) return undefined;
    const value = readNumber(text.trim(), mark === "," ? "," : ".");
    return isRounded(text, value) ? undefined : value;
  };
}

function read(text: string, type: string, mark: "." | ","): unknown {
  if (type === "boolean") return BOOLEANS.get(text.toLowerCase());
  if (type === "array" || type === "object") {
    const value = parseJson(text);
    return (type === "array" ? Array.isArray(value) : isObject(value)) ? value : undefined;
  }
  const value = readNumber(text, mark);
  return type === "integer" && !Number.isSafeInteger(value) ? undefined : value;
}

const NUMBERS = {
  ".": /^[+-]?(\d*|[1-9]\d{0,2}([,\s'’]\d{3})+)(\.\d+)?(e[+-]?\d+)?$/i,
  ",": /^[+-]?(\d*|[1-9]\d{0,2}([.\s'’]\d{3})+)(,\d+)?(e[+-]?\d+)?$/i,
};

function readNumber(given: string, mark: "." | ","): number | undefined {
  const text = given.replace("−", "-");
  if (!NUMBERS[mark].test(text)) return undefined;
  const value = Number(text.replace(mark === "." ? /[,\s'’]/g : /[.\s'’]/g, "").replace(",", "."));
  return Number.isFinite(value) ? value : undefined;
}

/** Settled by any value that can be read only one way. `1,234` alone could be either. */
function decimalMark(
  texts: string[],
  type: string,
  csv: DataTable["csv"],
  where: (row: number) => string,
): "." | "," | Mistake {
  if (csv?.decimal !== undefined) return csv.decimal;
  let open: number | undefined;
  for (const [row, text] of texts.entries()) {
    if (!/[.,]/.test(text)) continue;
    const [withPoint, withComma] = ([".", ","] as const).map((mark) =>
      read(text.trim(), type, mark),
    );
    if ((withPoint === undefined) !== (withComma === undefined)) {
      // In a file that has no reason to group with points, 1.500 is no integer rather than 1500.
      return withPoint === undefined && (text.includes(",") || csv?.delimiter === ";") ? "," : ".";
    }
    // A file that avoids commas between cells may be from a country that groups thousands with points.
    const avoidsCommas = [";", "\t", "|"].includes(csv?.delimiter ?? "");
    if (withPoint !== withComma && (text.includes(",") || avoidsCommas)) open ??= row;
  }
  if (open === undefined) return ".";
  const fix = csv ? 'Give the data source decimal: "," or decimal: "."' : "Write it as in 1234.5";
  return new Mistake(
    `${where(open)}: "${texts[open]}" may hold a decimal mark or a thousands mark. ${fix}`,
  );
}
