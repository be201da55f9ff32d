import { z } from "zod";
import { didYouMean } from "../core/suggest.ts";
import { defaultsFor, parseThreshold, type Threshold } from "../metrics/threshold.ts";
import type { Names } from "./flows.ts";
import { expand } from "./placeholders.ts";
import type { Plan } from "./plan.ts";
import type { Problems } from "./problems.ts";
import { Mistake, parsed } from "./values.ts";

const text = z.string(
  'write it as text, with no space after a colon, as in "p99{step:search} < 1s"',
);

/** The thresholds in their normal spelling, and which of them are defaults. */
export function readThresholds(
  given: unknown,
  names: Names,
  stopsEarly: boolean | undefined,
  problems: Problems,
): Pick<Plan, "thresholds" | "defaults"> {
  const list = z.array(
    parsed(text, (one) => thresholdOf(one, names)),
    "must be a list of thresholds, each on a line that starts with -",
  );
  const thresholds = problems.parse(list, expand(given ?? []), ["assert"]);
  if (stopsEarly && thresholds?.every(({ scope }) => scope?.kind !== "window")) {
    problems.add(
      ["load", "stopEarly"],
      'needs a threshold on each window, such as "errors{window:30s} < 20%"',
    );
  }
  const defaults = defaultsFor(thresholds ?? [], names.step).map(({ id }) => id);
  return { thresholds: [...new Set(thresholds?.map(({ id }) => id)), ...defaults], defaults };
}

function thresholdOf(given: string, names: Names): Threshold | Mistake {
  const read = parseThreshold(given);
  if (typeof read === "string") return new Mistake(`"${given}": ${read}`);
  const { scope } = read;
  if (scope === undefined || scope.kind === "window") return read;
  const known = names[scope.kind];
  if (known.includes(scope.name)) return read;
  const advice = didYouMean(scope.name, known) || ` There are: ${known.join(", ")}.`;
  return new Mistake(`"${given}": there is no ${scope.kind} "${scope.name}".${advice}`);
}
