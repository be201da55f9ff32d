import { stringify } from "yaml";
import { type JsonObject, valueAt } from "../../core/json.ts";
import type { Target } from "../../mcp/target.ts";
import type { Secrets } from "../../secrets/secrets.ts";
import { literally } from "../placeholders.ts";
import { sampleArguments } from "./samples.ts";
import { namingSecrets } from "./written-target.ts";

/** More than most servers have, and few enough for the file to stay editable. */
const MAX_SUGGESTED = 200;
/** Resources are all read alike, so a few show how. */
const MAX_SUGGESTED_RESOURCES = 5;
/** A description stays on one line of the file. */
const DESCRIPTION_CHARS = 90;

/** What a server lists. A kind that it does not offer is absent. */
export type Offer = Partial<Record<"tools" | "prompts" | "resources" | "templates", JsonObject[]>>;

const yaml = (value: unknown): string[] =>
  stringify(value, { lineWidth: 0, blockQuote: false })
    .trimEnd()
    .split(/[\n\r\u0085\u2028\u2029]/);
const indented = (prefix: string, lines: string[]) => lines.map((line) => prefix + line);

/** A scenario that runs as it is and calls no tool, and the variables that stand in for its secrets. */
export function starter(
  target: Target,
  offer: Offer,
  secrets: Secrets,
): { text: string; variables: string[] } {
  const { written, variables } = namingSecrets(target);
  const about = (item: JsonObject) =>
    secrets.excerpt(
      typeof item.description === "string" ? item.description : "",
      DESCRIPTION_CHARS,
    );
  const suggestion = (step: JsonObject, ...notes: string[]) => [
    "",
    ...indented("      # # ", notes.filter(Boolean)),
    ...indented(
      "      # ",
      yaml([literally(step)]).map((line) => secrets.scrub(line)),
    ),
  ];

  const tools = (offer.tools ?? []).slice(0, MAX_SUGGESTED).map((tool) => {
    const step = { tool: tool.name, args: sampleArguments(tool.inputSchema) };
    return suggestion(step, about(tool), caution(tool));
  });
  const prompts = (offer.prompts ?? []).slice(0, MAX_SUGGESTED).map((prompt) => {
    const required = [prompt.arguments].flat().filter((one) => valueAt(one, ["required"]));
    return suggestion(
      {
        prompt: prompt.name,
        args: Object.fromEntries(required.map((one) => [valueAt(one, ["name"]), "text"])),
      },
      about(prompt),
    );
  });
  const resources = (offer.resources ?? [])
    .slice(0, MAX_SUGGESTED_RESOURCES)
    .map((resource) => suggestion({ read: resource.uri }, about(resource)));
  const lists = (["tools", "prompts", "resources"] as const).filter(
    (kind) => offer[kind] !== undefined,
  );

  const lines = [
    "# A starting scenario. It calls no tool until you remove the # before one:",
    "# even a read-only tool can cost money or reveal data.",
    ...yaml({ target: written }),
    "",
    "load:",
    "  clients: 5",
    "  rate: 5 # flows started per second",
    "  duration: 10s",
    "",
    "flows:",
    "  - name: visit",
    "    steps:",
    ...(lists.length > 0 ? lists.map((kind) => `      - list: ${kind}`) : ["      - method: ping"]),
    "      - think: 100ms..500ms",
    ...[...tools, ...prompts, ...resources].flat(),
    "",
    "assert:",
    "  - max < 5s",
    "  # A percentile needs enough calls to show it: 150 for this one.",
    "  # - p99 < 2s",
  ];
  return { text: `${lines.join("\n")}\n`, variables };
}

/** The hints' defaults make a tool that says nothing about itself a destructive one. */
function caution({ annotations }: JsonObject): string {
  if (valueAt(annotations, ["readOnlyHint"]) === true) return "";
  return valueAt(annotations, ["destructiveHint"]) === false
    ? "It may change data."
    : "It may change or delete data.";
}
