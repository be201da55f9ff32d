// Draws each figure from the chart that it carries.
import { clockAxis, readClock } from "./clock.js";

/** @typedef {import("../chart.ts").Chart} Chart */

const HEIGHT = { usual: 200, small: 130 };
const FEW_POINTS = 21;
/** The height in which three ticks of a log scale can be read. */
const DECADE_PX = 80;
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

/**
 * Dots where few values are in view, and for a value with no neighbour, which no line shows.
 * @param {number} few @returns {uPlot.Series.Points}
 */
const dots = (few) => ({
  show: true,
  filter({ data, series }, place) {
    const [values, [first, last] = [0, 0]] = [data[place], series[0].idxs];
    /** @param {number} at */
    const isLone = (at) => (values[at - 1] ?? values[at + 1] ?? null) === null;
    return [...values.keys()].filter(
      (at) =>
        values[at] !== null && at >= first && at <= last && (last - first < few || isLone(at)),
    );
  },
});

/** On a log scale: 1, 2, 5, 10 and so on, or only the powers of ten. @type {uPlot.Axis.Filter} */
const roundTicks = ({ scales: { y }, height }, ticks) => {
  const isRoomy = height / Math.log10((y.max ?? 1) / (y.min ?? 1)) > DECADE_PX;
  return ticks.map((tick) =>
    (isRoomy ? /^[125]/ : /^1/).test(tick.toExponential(0)) ? tick : null,
  );
};

/** @param {Chart["series"][number]} series @param {number} place @returns {uPlot.Series} */
function seriesOptions({ label, colour, style = "line" }, place) {
  const stroke =
    typeof colour === "string" ? TONES[colour] : PALETTE[(colour ?? place) % PALETTE.length];
  const bars = {
    width: 0,
    paths: uPlot.paths.bars?.({ size: [0.8, 24] }),
    points: { show: false },
  };
  /** @type {Record<string, uPlot.Series>} */
  const styles = {
    // The first line is the wider, so that it shows beneath one that matches it.
    line: {
      width: place === 0 ? 2.5 : 1.5,
      points: { size: place === 0 ? 6 : 4, fill: stroke, ...dots(FEW_POINTS) },
    },
    dashed: { width: 1, dash: [4, 4], points: { size: 4, fill: stroke, ...dots(0) } },
    points: { paths: () => null, points: { show: true, size: 10, fill: stroke } },
    bars: { ...bars, fill: stroke },
    share: { ...bars, fill: `${stroke}70`, scale: "share" },
  };
  return { label, stroke, value: (_plot, value) => shown(value), ...styles[style] };
}

/** @type {Map<HTMLElement, { plot: uPlot, shape: string }>} */
export const drawn = new Map();
/** The lines that the reader has switched off, by chart and label. @type {Set<string>} */
const hidden = new Set();

/** @param {HTMLElement} figure */
const sizeOf = (figure) => ({
  width: figure.clientWidth,
  height: figure.closest(".small") ? HEIGHT.small : HEIGHT.usual,
});

/** An axis of plain numbers or of names. @param {Chart["x"]} x @returns {import("./clock.js").Across} */
function plainAxis({ label, values, names }) {
  /** @param {number | null} value */
  const nameOf = (value) => (names ? (names[values.indexOf(value ?? -1)] ?? "") : shown(value));
  return {
    range: () => [0, (values.at(-1) ?? 0) * (names ? 1 : 1.03)],
    axis: {
      values: (_plot, ticks) => ticks.map(nameOf),
      ...(names && { incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500], space: 40 }),
    },
    series: { label, value: (_plot, value) => nameOf(value) },
    cursor: { drag: { x: false } },
  };
}

/** Draws a figure, or gives it its new values. @param {HTMLElement} figure */
function draw(figure) {
  /** @type {Chart} */
  const { title, x, series, isLog, top } = JSON.parse(figure.dataset.chart ?? "");
  const isTimed = figure.closest(".timeline") !== null;
  const shape = JSON.stringify([title, isLog, top, isTimed || x, series.map((one) => one.label)]);
  /** @type {uPlot.AlignedData} */
  const data = [x.values, ...series.map(({ values }) => values)];
  const before = drawn.get(figure);
  if (before?.shape === shape) return before.plot.setData(data);
  before?.plot.destroy();

  const across = isTimed ? clockAxis() : plainAxis(x);
  /** @type {uPlot.Scale} */
  const y = isLog
    ? {
        distr: 3,
        range: (_plot, least, most) => [
          uPlot.rangeLog(least ?? 1, most ?? 1, 10, false)[0],
          1.2 * (most ?? 1),
        ],
      }
    : { range: (_plot, _least, most) => [0, top ?? (most * 1.1 || 1)] };
  const plot = new uPlot(
    {
      ...sizeOf(figure),
      padding: [10, 24, 0, 0],
      cursor: { y: false, ...across.cursor },
      hooks: across.hooks,
      scales: { x: { time: false, range: across.range }, y, share: { range: [0, 100] } },
      axes: [
        { ...AXIS, size: 28, ...across.axis },
        {
          ...AXIS,
          ...(isLog && { filter: roundTicks, grid: { ...AXIS.grid, filter: roundTicks } }),
          size: 52,
          space: 24,
          values: (_plot, ticks) => ticks.map(shown),
        },
      ],
      series: [
        across.series,
        ...series.map((one, place) => ({
          ...seriesOptions(one, place),
          show: !hidden.has(title + one.label),
        })),
      ],
    },
    data,
    figure,
  );
  drawn.set(figure, { plot, shape });
  plot.root.classList.toggle("crowded", series.length > PALETTE.length);
  for (const [place, name] of [...plot.root.querySelectorAll("th")].slice(1).entries())
    makeSwitch(name, title + series[place].label);
}

/** uPlot switches a line when its name is clicked. @param {HTMLElement} name @param {string} key */
function makeSwitch(name, key) {
  Object.assign(name, { tabIndex: 0, role: "switch", ariaChecked: String(!hidden.has(key)) });
  name.dataset.line = key;
  name.addEventListener("click", () => {
    const isOff = name.closest(".u-off") !== null;
    name.ariaChecked = String(!isOff);
    if (isOff) hidden.add(key);
    else hidden.delete(key);
  });
}

/** Draws what is on the page and unfolded, and lets go of what has left it. */
export function drawAll() {
  for (const [figure, { plot }] of drawn)
    if (!figure.isConnected && drawn.delete(figure)) plot.destroy();
  readClock();
  for (const figure of document.querySelectorAll("figure"))
    if (!figure.closest("details:not([open])")) draw(figure);
  fitAll();
}

export function fitAll() {
  for (const [figure, { plot }] of drawn)
    if (figure.clientWidth > 0 && figure.clientWidth !== plot.width)
      plot.batch(() => plot.setSize(sizeOf(figure)));
}
