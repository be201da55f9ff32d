import { dirname } from "node:path";
import {
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  Parser,
  parseDocument,
  visit,
  type YAMLError,
} from "yaml";
import { isObject, type JsonObject } from "../core/json.ts";
import { dotted, type Locate, type Path, refuse } from "./problems.ts";
import { readText } from "./text-file.ts";
import { MAX_NESTING, Mistake } from "./values.ts";

/** Far more than anyone writes, and what a ConfigMap holds. Bulk belongs in a data file. */
const MAX_SCENARIO_BYTES = 2 ** 20;
const TEXT_PLACE =
  /^((flows\.)?target\.(headers|env|command|auth)|watch\.serverMetrics|flows\.steps\.(parallel\.)?expect\.contains)\b/;

export interface ScenarioFile {
  scenario: JsonObject;
  locate: Locate;
  folder: string;
}

/** Reads YAML, or JSON, which is YAML too. */
export function readScenarioFile(file: string): ScenarioFile {
  const text = readText(file, MAX_SCENARIO_BYTES);
  if (text instanceof Mistake) throw refuse([`Cannot read the scenario: ${text.message}.`]);
  if (/^```/m.test(text))
    throw refuse([`${file} is inside a Markdown fence. Remove the \`\`\` lines.`]);

  const lineCounter = new LineCounter();
  // The pretty form of an error quotes its line, which may hold a secret.
  const document = parseDocument(parsablePart(text, file), {
    lineCounter,
    merge: true,
    // Its own search for repeated keys is quadratic.
    uniqueKeys: false,
    prettyErrors: false,
    logLevel: "silent",
  });
  const lineAt = (offset: number) => lineCounter.linePos(offset).line;
  const firstOnLine = new Map(
    document.errors.toReversed().map((error) => [lineAt(error.pos[0]), error]),
  );
  const errors = [...firstOnLine]
    .reverse()
    .slice(0, 5)
    .map(([line, error]) => `${file}:${line}: ${explain(error, text.split("\n")[line - 1] ?? "")}`);
  if (errors.length > 0) throw refuse(errors);

  visit(document, {
    Map(_key, { items }) {
      const seen = new Set<unknown>();
      for (const { key } of items) {
        if (!isScalar(key) || key.source === "<<") continue;
        if (seen.has(key.source))
          throw refuse([`${file}:${lineAt(key.range?.[0] ?? 0)}: Map keys must be unique`]);
        seen.add(key.source);
      }
    },
    // YAML would turn an unquoted 00123 into 123, or a header's 1.10 into 1.1, without a word.
    Scalar(_key, node, above) {
      if (typeof node.value !== "number") return;
      const place = above.flatMap((one) => (isPair(one) ? String(one.key) : [])).join(".");
      if (/^0\d+$/.test(node.source ?? "") || TEXT_PLACE.test(place)) node.value = node.source;
    },
  });

  const offsetOf = (path: Path): number => {
    let node: unknown = document.contents;
    let offset = 0;
    for (const key of path) {
      const pair = isMap(node)
        ? node.items.find((item) => isScalar(item.key) && String(item.key.value) === key)
        : undefined;
      node = isSeq(node) ? node.items[Number(key)] : pair?.value;
      const marker = pair?.key ?? node;
      offset = (isNode(marker) && marker.range?.[0]) || offset;
    }
    return offset;
  };
  const locate: Locate = (path) =>
    [`${file}:${lineAt(offsetOf(path))}`, dotted(path)].filter(Boolean).join(": ");
  return { scenario: contentOf(file, () => document.toJS()), locate, folder: dirname(file) };
}

function contentOf(file: string, convert: () => unknown): JsonObject {
  let content: unknown;
  try {
    content = convert();
  } catch (error) {
    throw refuse([`${file}: ${(error as Error).message}`]);
  }
  if (!isObject(content))
    throw refuse([
      `${file} is not a scenario, which is a map with keys such as target, load and flows.`,
    ]);
  if ("schemaVersion" in content)
    throw refuse([`${file} is a saved result, not a scenario. \`mcp-soak report\` shows it.`]);
  if (!("target" in content) && ["mcpServers", "servers"].some((key) => key in content))
    throw refuse([
      `${file} is a client's config, not a scenario. \`mcp-soak init ${file}\` writes one from it.`,
    ]);
  return content;
}

/**
 * The text up to its first stray token, past which the library would make an error of every other.
 * This stage of the library has no recursion, so it can also refuse what is too deep for the next.
 */
function parsablePart(text: string, file: string): string {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme))
      if (token.type === "error") return text.slice(0, token.offset + token.source.length);
    if (parser.stack.length > MAX_NESTING + 8)
      throw refuse([`${file} nests deeper than ${MAX_NESTING} levels.`]);
  }
  return text;
}

function explain({ code, message }: YAMLError, line: string): string {
  if (code === "TAB_AS_INDENT") return "YAML is indented with spaces, not tabs";
  if (code === "MULTIPLE_DOCS") return "the file holds more than one document; remove the --- line";
  if (/[\u00a0\u202f]/.test(line))
    return "the line holds a no-break space, which YAML does not take for a space";
  const hint = /^[^{[]*[{[].*\$\{/.test(line)
    ? '. Inside { } or [ ], put quotes around a placeholder, as in "${users.city}"'
    : "";
  return message.replace(/: .*/s, "") + hint;
}
