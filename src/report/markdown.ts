import type { Finding } from "../core/finding.ts";
import { printable } from "../core/text.ts";
import type { Result } from "../result/result.ts";
import { type Block, partsOfFix, passesLine } from "./blocks.ts";
import { blocksOf, bylineOf } from "./result-blocks.ts";

const ICONS = {
  pass: "✅",
  warn: "⚠️",
  fail: "❌",
  "not-tested": "❔",
  inconclusive: "❔",
  running: "⏳",
};

export function renderMarkdown(result: Result): string {
  const paragraphs = [...blocksOf(result).flatMap(paragraphsOf), `_${text(bylineOf(result))}_`];
  return `${paragraphs.filter(Boolean).join("\n\n")}\n`;
}

function paragraphsOf(block: Block): string[] {
  switch (block.kind) {
    case "verdict":
      return [
        `## ${ICONS[block.verdict]} ${block.verdict.toUpperCase()}: ${text(block.headline)}`,
        block.details.filter(Boolean).map(text).join("\\\n"),
      ];
    case "findings":
      return [block.findings.map(findingItem).join("\n")];
    case "passes":
      return block.findings.length === 0 ? [] : [`- ${ICONS.pass} pass ${text(passesLine(block))}`];
    case "table": {
      const row = (cells: string[]) => `| ${cells.join(" | ")} |`;
      const [header = "", ...rows] = [block.header, ...block.rows].map((one) => row(one.map(text)));
      const rule = row(block.header.map((_, column) => (column === 0 ? ":--" : "--:")));
      return rows.length === 0 ? [] : [[header, rule, ...rows].join("\n")];
    }
    case "list": {
      const items = block.items.flatMap(({ label, lines }) => [
        `- ${text(label)}`,
        ...lines.map((line) => `  - ${text(line)}`),
      ]);
      return items.length === 0 ? [] : [`### ${text(block.title)}`, items.join("\n")];
    }
    case "notes":
      return block.notes.map((note) => `> ${text(note)}`);
    case "command":
      return [`${text(block.title)}:`, fenced([block.command]).join("\n")];
    case "tally":
    case "tiles":
    case "charts":
    case "timeline":
    case "bars":
      return [];
  }
}

function findingItem(finding: Finding): string {
  const { id, status, summary } = finding;
  const advice = partsOfFix(finding)
    .flatMap((part) => [[text(part.text)], ...(part.code ? [fenced(part.code)] : [])])
    .flatMap((lines) => ["", ...lines.map((line) => `  ${line}`)]);
  return [`- ${ICONS[status]} ${status} **${text(id)}**: ${text(summary)}`, ...advice].join("\n");
}

function fenced(lines: string[]): string[] {
  const runs = lines.join(" ").match(/`+/g) ?? [];
  const fence = "`".repeat(Math.max(2, ...runs.map((run) => run.length)) + 1);
  return [fence, ...lines.map(printable), fence];
}

/** Makes no markup, link or mention, in CommonMark or on GitHub. */
const text = (plain: string): string =>
  printable(plain)
    .trim()
    .replace(/[\\`*_[\]|~#$&]|^[-+=>]|:(?=\/\/)|(?<=www|^\d+)[.)](?!\d)|(?<=www)\./gi, "\\$&")
    .replace(/<(?![ =])/g, "&lt;")
    // A word joiner, since GitHub finds mentions and addresses after it has read the escapes.
    .replace(/[@#](?=\w)/g, "$&\u2060");
