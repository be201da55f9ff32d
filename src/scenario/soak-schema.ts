import { z } from "zod";
import { isObject, type JsonObject, valueAt } from "../core/json.ts";
import type { Watch } from "./plan.ts";
import { headers, httpUrl } from "./target-schema.ts";
import { DAY_MS, duration, keys, parsed, wholeNumber } from "./values.ts";

const source = z.union(
  [
    httpUrl.transform((url) => ({ url, headers: {} })),
    keys({ url: httpUrl, headers: headers.default({}) }),
  ],
  "must be a URL that starts with http:// or https://, or a map with url and headers",
);

const fields = keys({
  serverMetrics: z
    .array(source, "must be a list of URLs")
    .default([])
    .describe("Prometheus endpoints, each a URL or a map with url and headers"),
  gauges: z
    .array(z.string().regex(/^[A-Za-z_:][\w:]*$/, "must be a metric's name, without labels"))
    .default([])
    .describe("More of their metrics, which may fill up or, in a soak, grow"),
  pids: z
    .array(wholeNumber(1, 2 ** 31), "must be a list of process ids")
    .default([])
    .describe("Local processes, each with all its descendants"),
  coolDown: duration(0, DAY_MS)
    .optional()
    .describe("How long a soak goes on watching after the load"),
});

export const watchSchema = parsed(
  fields,
  ({ coolDown, ...rest }): Watch => ({ ...rest, coolDownMs: coolDown }),
);

/** Light enough to leave a server room, with sessions short enough for thousands to end in an hour. */
const SOAK = { rate: 50, duration: "1h", sessionFlows: 5, abandon: "50%" };

/**
 * An hour at a steady rate, from clients that come and go and often leave their session behind.
 * A stdio client keeps its process instead, since a leak needs a long life to show.
 */
export function withSoakDefaults(scenario: JsonObject): JsonObject {
  if (!isObject(scenario.load ?? {})) return scenario;
  const load = Object.fromEntries(
    Object.entries(scenario.load ?? {}).filter(([, value]) => value !== undefined),
  );
  const defaults = {
    ...(!("stages" in load) && { rate: SOAK.rate }),
    ...(!("stages" in load || "count" in load) && { duration: SOAK.duration }),
    ...(valueAt(scenario, ["target", "command"]) === undefined && {
      sessionFlows: SOAK.sessionFlows,
      abandon: SOAK.abandon,
    }),
  };
  return { ...scenario, load: { ...defaults, ...load } };
}
