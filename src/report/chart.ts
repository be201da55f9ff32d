/** A chart as plain data. The page's script draws it. */
export interface Chart {
  title: string;
  /** Of the values. */
  unit: string;
  isLog?: boolean;
  /** Where the axis of the values ends, if not just above the greatest. */
  top?: number | undefined;
  x: Axis;
  series: Line[];
}

export interface Axis {
  label: string;
  /** Rising. On a clock, milliseconds after its start. */
  values: number[];
  /** Shown in place of the values. Only whole values then get a tick. */
  names?: string[];
}

export interface Line {
  label: string;
  /** One for each value of the axis; null leaves a gap. */
  values: (number | null)[];
  /** A tone, or a place in the palette; by default its own place in the chart. */
  colour?: "good" | "bad" | number;
  /** A `share` is a percentage, drawn as bars on an axis of its own that ends at 100. */
  style?: "line" | "dashed" | "points" | "bars" | "share";
}

/** What all of a run's charts over time have in common. */
export interface Clock {
  /** Since 1970. */
  startMs: number;
  spanMs: number;
  moments: Moment[];
}

/** Something that happened, marked on every chart of a clock. */
export interface Moment {
  kind: "end of load" | "restart" | "total outage" | "partial outage";
  atMs: number;
  forMs?: number;
}
