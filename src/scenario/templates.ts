import type { Turn } from "../core/generators.ts";
import { asText, type JsonObject, valueAt } from "../core/json.ts";
import { randomAt } from "../core/random.ts";
import type { Secrets } from "../secrets/secrets.ts";
import { type CellReader, cellReader, typed } from "./data/cells.ts";
import { type Placeholder, piecesOf } from "./placeholders.ts";
import type { DataTable, Plan } from "./plan.ts";
import { pathOf, resultAt } from "./result-path.ts";
import type { SchemaPlace } from "./schema-place.ts";
import { Mistake } from "./values.ts";
import { captureHider, holdWorkloadSecrets } from "./workload-secrets.ts";

/** One run of a flow. */
export interface Scope extends Turn {
  captured: Map<string, unknown> | undefined;
  /** Takes the place of captured values where no call is made. */
  standIn?: string;
}

type Render = (scope: Scope) => unknown;

interface Template {
  render: Render;
  /** It renders the same for every flow. */
  isConstant: boolean;
}

/** Enough for any one placeholder. */
const DRAWS_EACH = 4;

/** Compiles a plan's templates. Each random choice gets its own draw, in the order of compiling. */
export class Templates {
  /** Values that do not fit the type that a tool's schema asks for. */
  readonly problems = new Set<string>();
  readonly #plan: Plan;
  readonly #secrets: Secrets;
  readonly #rows = new Map<DataTable, (turn: Turn) => number>();
  #draws = 0;

  constructor(plan: Plan, secrets: Secrets) {
    this.#plan = plan;
    this.#secrets = secrets;
    holdWorkloadSecrets(plan, secrets);
    for (const table of Object.values(plan.data)) this.#rows.set(table, this.#rowPicker(table));
  }

  /** A new source of numbers in [0, 1), one for each flow. */
  dice(): (flowNumber: number, nth?: number) => number {
    const { seed } = this.#plan.load;
    const first = DRAWS_EACH * this.#draws++;
    return (flowNumber, nth = 0) => randomAt(seed, flowNumber, first + nth);
  }

  compile(value: unknown, place?: SchemaPlace): Template {
    if (typeof value === "string") return this.#compileText(value, place);
    if (typeof value !== "object" || value === null)
      return { render: () => value, isConstant: true };
    const parts = Object.entries(value).map(([key, inner]) => ({
      key,
      ...this.compile(inner, place?.at(Array.isArray(value) ? Number(key) : key)),
    }));
    const render: Render = Array.isArray(value)
      ? (scope) => parts.map((part) => part.render(scope))
      : (scope) => {
          // Copying keeps the order of the keys, and is quicker than adding them one by one.
          const filled: Record<string, unknown> = { ...value };
          for (const part of parts) filled[part.key] = part.render(scope);
          return filled;
        };
    return { render, isConstant: parts.every((part) => part.isConstant) };
  }

  /** To be called with each result before anything quotes it. */
  captureHider(capture: Record<string, string>): (result: JsonObject) => void {
    return captureHider(this.#plan, capture, this.#secrets);
  }

  /** Only for a template that is one CSV cell, whose column shows how it writes numbers. */
  cellReader(template: unknown): CellReader | undefined {
    const [piece, another] = typeof template === "string" ? [piecesOf(template)].flat() : [];
    if (another !== undefined || typeof piece !== "object" || !("rest" in piece)) return undefined;
    const table = valueAt(this.#plan.data, [piece.name]) as DataTable | undefined;
    return table?.csv && cellReader((table.columns[piece.rest] ?? []) as string[], table.csv);
  }

  #compileText(text: string, place: SchemaPlace | undefined): Template {
    const read = piecesOf(text);
    const pieces = read instanceof Mistake ? [text] : read;
    const isLone = pieces.length === 1;
    const parts = pieces.map((piece) =>
      typeof piece === "string" ? () => piece : this.#fill(piece, isLone ? place : undefined),
    );
    const isConstant = pieces.every((piece) => typeof piece === "string" || piece.kind === "env");
    // A placeholder on its own keeps its value's type.
    if (isLone && parts[0]) return { render: parts[0], isConstant };
    return {
      render: (scope) => parts.reduce((whole, part) => whole + asText(part(scope)), ""),
      isConstant,
    };
  }

  #fill(placeholder: Placeholder, place: SchemaPlace | undefined): Render {
    if (placeholder.kind === "generated") {
      const dice = this.dice();
      const wantsText =
        place?.types.includes("string") &&
        !place.types.some((type) => type === "number" || type === "integer");
      const generate: Render = (scope) =>
        placeholder.generate(scope, (nth) => dice(scope.flowNumber, nth));
      return wantsText ? (scope) => asText(generate(scope)) : generate;
    }
    const { name } = placeholder;
    if (placeholder.kind === "env") {
      const where = () => `\${env.${name}}`;
      const [value] = this.#typed([process.env[name] ?? ""], place, undefined, where);
      return () => value;
    }
    const { rest } = placeholder;
    const table = valueAt(this.#plan.data, [name]) as DataTable | undefined;
    const rowOf = table && this.#rows.get(table);
    if (table === undefined || rowOf === undefined) {
      const path = pathOf(rest);
      return (scope) => scope.standIn ?? resultAt(scope.captured?.get(name), path);
    }
    const column = table.columns[rest] ?? [];
    const where = (row: number) => `${table.file} line ${table.lines[row]}, column "${rest}"`;
    const cells = column.every((cell) => typeof cell === "string")
      ? this.#typed(column, place, table.csv, where)
      : column;
    return (scope) => cells[rowOf(scope)];
  }

  #typed(
    texts: string[],
    place: SchemaPlace | undefined,
    csv: DataTable["csv"],
    where: (row: number) => string,
  ): unknown[] {
    const values = place ? typed(texts, place, csv, where) : texts;
    if (!(values instanceof Mistake)) return values;
    this.problems.add(this.#secrets.excerpt(values.message));
    return texts;
  }

  /** All of a flow's placeholders read the same row. */
  #rowPicker({ order, lines: { length } }: DataTable): (turn: Turn) => number {
    const dice = this.dice();
    if (order === "random") return ({ flowNumber }) => Math.floor(dice(flowNumber) * length);
    if (order === "per-client") return ({ clientNumber }) => clientNumber % length;
    // Warm-up flows have negative numbers, and so take rows from the end.
    return ({ flowNumber }) => ((flowNumber % length) + length) % length;
  }
}
