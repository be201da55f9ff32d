/** A chart as plain data. The page's script draws it. */
export interface Chart {
  title: string;
  /** Of the values. */
  unit: string;
  isLog?: boolean;
  x: Axis;
  series: Series[];
}

export interface Axis {
  label: string;
  /** Rising. */
  values: number[];
  /** Where the axis ends, if not at its last value. */
  end?: number;
  /** Shown in place of the values. Only whole values then get a tick. */
  names?: string[];
}

export interface Series {
  label: string;
  /** One for each value of the axis; null leaves a gap. */
  values: (number | null)[];
  /** A tone, or a place in the palette; by default its own place in the chart. */
  colour?: "good" | "bad" | number;
  style?: "line" | "dashed" | "points" | "bars";
}
