// The one time axis of all charts over time: its zoom, its ticks and its marks.

/**
 * How a chart runs from left to right.
 * @typedef {object} Across
 * @property {() => uPlot.Range.MinMax} range
 * @property {uPlot.Axis} axis
 * @property {uPlot.Series} series
 * @property {uPlot.Cursor} cursor
 * @property {uPlot.Hooks.Arrays} [hooks]
 */

const DAY_MS = 86400e3;
const TICKS_MS = [
  ...[100, 200, 500],
  ...[1000, 60e3].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((count) => count * unit)),
  ...[1, 2, 3, 6, 12, 24, 48, 96, 168, 672].map((hours) => hours * 3600e3),
];
const TICK_PX = 72;
/** Nothing is recorded finely enough for a closer look. */
const LEAST_SPAN_MS = 1000;
/** A shorter drag was meant as a click. */
const LEAST_DRAG_PX = 5;
/** The height of a partial outage's mark, which must not look like a total one. */
const STRIP_PX = 6;
/** For each control: by what share of the view it moves, and by what factor it widens it. @type {Record<string, number[]>} */
const MOVES = {
  earlier: [-0.5, 1],
  later: [0.5, 1],
  in: [0, 0.5],
  out: [0, 2],
  reset: [0, Infinity],
};
const MOMENT_COLOURS = {
  "end of load": "#7d8797",
  restart: "#a36ae8",
  "total outage": "#e5484d40",
  "partial outage": "#e8830c",
};

/** @type {import("../chart.ts").Clock} */
let clock = { startMs: 0, spanMs: 0, moments: [] };
/** What the reader has zoomed to. @type {[number, number] | undefined} */
let zoom;
/** The charts on this clock. @type {Set<uPlot>} */
export const onClock = new Set();

/** @returns {[number, number]} */
const inView = () => zoom ?? [0, 1.02 * Math.max(LEAST_SPAN_MS, clock.spanMs)];

/** Some of `12:00:00.000`, in UTC. @param {number} atMs @param {number} length */
const timeAt = (atMs, length) =>
  new Date(clock.startMs + atMs).toISOString().slice(11, 11 + length);

/** @param {number} atMs */
const dayAt = (atMs) => new Date(clock.startMs + atMs).toUTCString().slice(5, 11).replace(/^0/, "");

/** @param {number} atMs */
const clockTime = (atMs) => `${clock.spanMs > DAY_MS ? `${dayAt(atMs)} ` : ""}${timeAt(atMs, 8)}`;

/** Findings count from the start of the run. @param {number} atMs */
function elapsed(atMs) {
  const [unitMs, unit] = atMs < 600e3 ? [1000, "s"] : atMs < 7200e3 ? [60e3, "min"] : [3600e3, "h"];
  return `${Number((atMs / unitMs).toPrecision(3))} ${unit}`;
}

export function readClock() {
  const text = document.querySelector(".timeline")?.getAttribute("data-clock");
  if (!text) return;
  const { startMs } = clock;
  clock = JSON.parse(text);
  // Each step of a search has a clock of its own.
  if (clock.startMs !== startMs) zoom = undefined;
  showSpan();
}

/** Says where the cursor is, or else what is in view. @param {uPlot} [plot] */
function showSpan(plot) {
  const label = document.querySelector(".span");
  if (label === null) return;
  const [fromMs, toMs] = zoom ?? [0, clock.spanMs];
  const left = plot?.cursor.left ?? -1;
  const atMs = left >= 0 ? plot?.posToVal(left, "x") : undefined;
  label.textContent =
    atMs === undefined
      ? `${clockTime(fromMs)} to ${clockTime(toMs)} UTC`
      : `${clockTime(atMs)} UTC, at ${elapsed(atMs)}`;
}

/** Shows so long a stretch about an instant, as far as the run has one. @param {number} middleMs @param {number} wantedMs */
function zoomTo(middleMs, wantedMs) {
  const spanMs = Math.max(LEAST_SPAN_MS, wantedMs);
  const fromMs = Math.max(0, Math.min(clock.spanMs - spanMs, middleMs - spanMs / 2));
  zoom = spanMs < clock.spanMs ? [fromMs, fromMs + spanMs] : undefined;
  const [min, max] = inView();
  for (const plot of onClock) plot.setScale("x", { min, max });
  showSpan();
}

/** @param {string} control @param {number} [aboutMs] */
export function move(control, aboutMs) {
  const [share, factor] = MOVES[control];
  const [fromMs, toMs] = zoom ?? [0, clock.spanMs];
  zoomTo(aboutMs ?? fromMs + (0.5 + share) * (toMs - fromMs), factor * (toMs - fromMs));
}

/** @param {uPlot} plot */
function zoomToSelection(plot) {
  const { left, width } = plot.select;
  if (width === 0) return;
  const [fromMs, toMs] = [left, left + width].map((px) => plot.posToVal(px, "x"));
  for (const one of onClock) one.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  if (width >= LEAST_DRAG_PX) zoomTo((fromMs + toMs) / 2, toMs - fromMs);
}

/** @param {uPlot} plot */
function drawMoments(plot) {
  const { ctx, bbox } = plot;
  ctx.save();
  for (const { kind, atMs, forMs } of clock.moments) {
    const [from, to] = [atMs, atMs + (forMs ?? 0)].map((ms) => plot.valToPos(ms, "x", true));
    if (to < bbox.left || from > bbox.left + bbox.width) continue;
    const left = Math.max(from, bbox.left);
    const leastWidth = (forMs === undefined ? 1 : 3) * uPlot.pxRatio;
    const width = Math.max(leastWidth, Math.min(to, bbox.left + bbox.width) - left);
    const strip = STRIP_PX * uPlot.pxRatio;
    ctx.fillStyle = MOMENT_COLOURS[kind];
    if (kind === "partial outage") ctx.fillRect(left, bbox.top - strip, width, strip);
    else ctx.fillRect(left, bbox.top, width, bbox.height);
  }
  ctx.restore();
}

/** @returns {Across} */
export const clockAxis = () => ({
  range: inView,
  axis: {
    incrs: TICKS_MS,
    space: TICK_PX,
    splits(_plot, _axis, fromMs, toMs, stepMs) {
      const firstMs = Math.ceil((clock.startMs + fromMs) / stepMs) * stepMs - clock.startMs;
      const length = Math.floor((toMs - firstMs) / stepMs) + 1;
      return Array.from({ length }, (_, nth) => firstMs + nth * stepMs);
    },
    values: (_plot, ticks, _axis, _space, stepMs) =>
      ticks.map((atMs) => {
        const isMidnight = stepMs >= 3600e3 && (clock.startMs + atMs) % DAY_MS === 0;
        if (isMidnight) return dayAt(atMs);
        return timeAt(atMs, stepMs >= 60e3 ? 5 : stepMs >= 1000 ? 8 : 10);
      }),
  },
  series: {},
  cursor: {
    drag: { setScale: false },
    sync: { key: "clock", setSeries: false },
  },
  hooks: {
    init: [(plot) => void onClock.add(plot)],
    destroy: [(plot) => void onClock.delete(plot)],
    setCursor: [showSpan],
    setSelect: [zoomToSelection],
    drawAxes: [drawMoments],
  },
});
