import { setImmediate as nextTurn } from "node:timers/promises";
import { isObject, nestsDeeperThan, valueAt } from "../../core/json.ts";
import type { Tool } from "../../mcp/lists.ts";
import { type OutputSchema, outputSchemaOf } from "../../mcp/output-schema.ts";
import { headerProblem, MAX_SCHEMA_DEPTH } from "../../mcp/tools.ts";
import type { CheckContext } from "../harness/context.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import type { Breakage } from "./breakage.ts";

/** Compiling takes a few milliseconds a schema, so this covers over a thousand tools. */
const COMPILE_MS = 10_000;

/** What a list's schema cannot say about its tools. `words` follows the tool's name. */
interface Rule extends Omit<Breakage, "words"> {
  words(tool: Tool, variant: ProtocolVariant): string | false | undefined;
}

const COMBINERS = ["oneOf", "anyOf", "allOf"];

/** The path to an argument, or a part of one, that is an array of nothing in particular. */
function untypedArrayIn(schema: unknown, path: string[]): string[] | undefined {
  if (!isObject(schema)) return undefined;
  if (schema.type === "array" && schema.items === undefined) return path;
  const unnamed = [schema.items, ...COMBINERS.map((keyword) => schema[keyword])].flat();
  const named = [schema.properties, schema.$defs].filter(isObject).flatMap(Object.entries);
  return [
    ...unnamed.map((inner) => untypedArrayIn(inner, path)),
    ...named.map(([name, inner]) => untypedArrayIn(inner, [...path, name])),
  ].find(Boolean);
}

const RULES: Rule[] = [
  {
    fault: "mcp-header",
    clients: ["typescript-sdk"],
    words(tool, { protocol }) {
      const problem = headerProblem(tool, protocol);
      return problem && `is dropped from the list: in its schema, ${problem}`;
    },
    fix: "Put `x-mcp-header` only on a property whose `type` is one of string, integer and boolean, and give each a header name of its own.",
  },
  {
    fault: "array-items",
    clients: [],
    words({ inputSchema }) {
      const path = untypedArrayIn(inputSchema, []);
      return (
        path &&
        `takes an array with no \`items\` (${path.join(".")}), which users of vscode report that it refuses`
      );
    },
    fix: 'Give each array an `items` schema. `"items": {}` allows anything.',
  },
  {
    fault: "top-level-union",
    clients: [],
    words({ inputSchema }) {
      const keyword = COMBINERS.find((one) => valueAt(inputSchema, [one]));
      return (
        keyword &&
        `has \`${keyword}\` at the top of its inputSchema, which users of claude-code report that it refuses`
      );
    },
    fix: "List every argument under `properties`, and say in the description which go together.",
  },
  {
    fault: "tool-name",
    clients: [],
    words: ({ name }) =>
      !/^[\w.-]{1,128}$/.test(name) && "has a name that the specification advises against",
    fix: "Name tools with up to 128 letters, digits, `_`, `-` and `.`.",
  },
];

export type OutputSchemas = (toolName: unknown) => Promise<OutputSchema | undefined>;

/** Compiles the `outputSchema` of a tool once, when it is first asked for. */
export function outputSchemasOf({ tools = [], version }: ProtocolVariant): OutputSchemas {
  const byName = new Map<unknown, Tool>(tools.map((tool) => [tool.name, tool]));
  const compiled = new Map<unknown, Promise<OutputSchema | undefined> | undefined>();
  return async (name: unknown) => {
    const tool = byName.get(name);
    if (tool && !compiled.has(name)) compiled.set(name, outputSchemaOf(tool, version));
    return compiled.get(name);
  };
}

/** Each kind of fault in the list of tools, with the first tool that has it. */
export async function toolListBreakages(
  { harness }: CheckContext,
  variant: ProtocolVariant,
  outputSchemas: OutputSchemas,
): Promise<Breakage[]> {
  const { tools = [], capabilities } = variant;
  const found = new Map<string, Breakage>();
  const note = ({ name }: Tool, words: string, rule: Omit<Breakage, "words">) => {
    const said = harness.secrets.excerpt(`The tool "${name}" ${words}`, 300);
    if (!found.has(rule.fault)) found.set(rule.fault, { ...rule, words: `${said}.` });
  };
  const names = new Set<string>();
  const endMs = performance.now() + COMPILE_MS;
  for (const tool of tools.filter((one) => !nestsDeeperThan(MAX_SCHEMA_DEPTH, one))) {
    for (const rule of RULES) {
      const words = !found.has(rule.fault) && rule.words(tool, variant);
      if (words) note(tool, words, rule);
    }
    if (names.size === names.add(tool.name).size) {
      const fix = "Give each tool a name of its own. Clients keep one of them, or neither.";
      note(tool, "is listed twice", { fault: "duplicate-tool", clients: [], fix });
    }
    if (tool.outputSchema === undefined || performance.now() > endMs || harness.isClosed) continue;
    // Other checks are timing events meanwhile.
    await nextTurn();
    const objection = (await outputSchemas(tool.name))?.objection;
    if (objection) {
      const fix =
        "Mend the schema. The 1.x client refuses the whole list if it cannot compile one.";
      note(tool, `cannot be called: ${objection.words}`, {
        fault: "output-schema",
        clients: [objection.client],
        fix,
      });
    }
  }
  if (tools.length > 0 && capabilities && !capabilities.tools) {
    found.set("undeclared-tools", {
      fault: "undeclared-tools",
      clients: ["typescript-sdk"],
      words:
        "The server has tools and does not declare the `tools` capability, so clients never list them.",
      fix: 'Add `"tools": {}` to its capabilities.',
    });
  }
  return [...found.values()];
}
