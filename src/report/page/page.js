// Runs in the report, after uPlot: draws each figure from the chart that it carries.

/** @typedef {import("../chart.ts").Chart} Chart */

const HEIGHT = 200;
const FEW_POINTS = 21;
// Mid tones, which read on light, dark and paper alike, so a change of theme needs no new drawing.
const PALETTE = [
  "#3b82f6",
  "#e8830c",
  "#a36ae8",
  "#14a5a0",
  "#db5aa0",
  "#8a9a1b",
  "#a97455",
  "#7d8797",
];
const TONES = { good: "#22a05a", bad: "#e5484d" };
const AXIS = {
  stroke: "#7d8797",
  font: "12px system-ui, sans-serif",
  grid: { stroke: "#7d879730", width: 1 },
  ticks: { show: false },
};

const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
/** @param {number | null} value */
const shown = (value) => (value === null ? "" : digits.format(value));

/** A value with no neighbour has no line to show it. @param {(number | null)[]} values */
const hasLonePoints = (values) =>
  values.length < FEW_POINTS ||
  values.some((value, at) => value !== null && (values[at - 1] ?? values[at + 1] ?? null) === null);

/** On a log scale: 1, 2, 5, 10 and so on. @type {uPlot.Axis.Filter} */
const roundTicks = (_plot, ticks) =>
  ticks.map((tick) => (/^[125]/.test(tick.toExponential(0)) ? tick : null));

/** @param {Chart["series"][number]} series @param {number} place @returns {uPlot.Series} */
function seriesOptions({ label, values, colour, style = "line" }, place) {
  const stroke = typeof colour === "string" ? TONES[colour] : PALETTE[colour ?? place];
  /** @type {Record<string, uPlot.Series>} */
  const styles = {
    // The first line is the wider, so that it shows beneath one that matches it.
    line: {
      width: place === 0 ? 3 : 1.5,
      points: { size: 7 - 2 * Math.min(1, place), fill: stroke, show: hasLonePoints(values) },
    },
    dashed: { width: 1, dash: [4, 4], points: { show: values.length === 1 } },
    points: { paths: () => null, points: { show: true, size: 10, fill: stroke } },
    bars: {
      width: 0,
      fill: stroke,
      paths: uPlot.paths.bars?.({ size: [0.7, 24] }),
      points: { show: false },
    },
  };
  return { label, stroke, value: (_plot, value) => shown(value), ...styles[style] };
}

/** @param {HTMLElement} figure */
function draw(figure) {
  /** @type {Chart} */
  const { x, series, isLog } = JSON.parse(figure.dataset.chart ?? "");
  /** @param {number | null} value */
  const nameOf = (value) =>
    x.names ? (x.names[x.values.indexOf(value ?? -1)] ?? "") : shown(value);
  const lastX = x.end ?? x.values.at(-1) ?? 0;
  const plot = new uPlot(
    {
      width: figure.clientWidth,
      height: HEIGHT,
      padding: [10, 24, 0, 0],
      cursor: { y: false, drag: { x: false } },
      scales: {
        x: { time: false, range: [0, x.names ? lastX : lastX * 1.03] },
        y: isLog ? { distr: 3 } : { range: (_plot, _least, most) => [0, most * 1.1 || 1] },
      },
      axes: [
        {
          ...AXIS,
          size: 28,
          values: (_plot, ticks) => ticks.map(nameOf),
          ...(x.names && { incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500], space: 40 }),
        },
        {
          ...AXIS,
          ...(isLog && { filter: roundTicks, grid: { ...AXIS.grid, filter: roundTicks } }),
          size: 52,
          values: (_plot, ticks) => ticks.map(shown),
        },
      ],
      series: [
        { label: x.label, value: (_plot, value) => nameOf(value) },
        ...series.map(seriesOptions),
      ],
    },
    [x.values, ...series.map(({ values }) => values)],
    figure,
  );
  const fit = () => plot.setSize({ width: figure.clientWidth, height: HEIGHT });
  addEventListener("resize", fit);
  // Paper has its own width, and changing to it fires no resize.
  matchMedia("print").addEventListener("change", () => plot.batch(fit));
}

for (const figure of document.querySelectorAll("figure")) draw(figure);
