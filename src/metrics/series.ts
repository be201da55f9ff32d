import { z } from "zod";
import { offsetMs } from "../core/saved.ts";

/** As many as a chart has room for. */
const MAX_POINTS = 600;

const pointSchema = z.tuple([offsetMs, z.number()]);
/** Milliseconds after the start, and a value. */
export type Point = z.infer<typeof pointSchema>;
export const pointsSchema = z.array(pointSchema);

/** Readings in bounded memory. Where several must share a point, `join` says what stands for two: the lower, as in a trend. */
export class Series {
  points: Point[] = [];
  #stepMs = 1;
  readonly #join: (earlier: number, later: number) => number;

  constructor(join: (earlier: number, later: number) => number = Math.min) {
    this.#join = join;
  }

  add(atMs: number, value: number): void {
    this.#put([Math.round(atMs), value]);
    while (this.points.length > MAX_POINTS) {
      this.#stepMs *= 2;
      for (const point of this.points.splice(0)) this.#put(point);
    }
  }

  #put(point: Point): void {
    const last = this.points.at(-1);
    if (last && Math.floor(last[0] / this.#stepMs) === Math.floor(point[0] / this.#stepMs))
      last[1] = this.#join(last[1], point[1]);
    else this.points.push(point);
  }
}

export const resourceSchema = z.object({
  source: z.string(),
  problem: z.string().optional().describe("What was wrong with the last reading"),
  isGone: z.boolean().optional().describe("It answered earlier, and not at the last reading"),
  isMixed: z.boolean().optional().describe("Its readings are of several processes, not told apart"),
  restartsMs: z
    .array(z.number())
    .optional()
    .describe("Absent where nothing tells one process from another"),
  gauges: z.array(
    z.object({
      name: z.string(),
      unit: z.enum(["bytes", "count", "cores", "ms"]),
      limit: z.number().optional().describe("The most that it can be, where that is known"),
      isUsers: z.boolean().optional().describe("It was named with --gauge"),
      processes: z.array(pointsSchema).describe("One series for each process that was seen"),
    }),
  ),
});
export type Resource = z.infer<typeof resourceSchema>;
export type Gauge = Resource["gauges"][0];
/** The units of what can leak. */
export type Unit = "bytes" | "count";
