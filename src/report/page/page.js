// The script of a report: it draws the charts, and answers buttons and keys.
import { drawAll, drawn, fitAll } from "./charts.js";
import { move, onClock } from "./clock.js";

/** How long a button says what it did. */
const SAID_MS = 2000;

/** @type {Record<string, string>} */
const KEYS = { "+": "in", "=": "in", "-": "out", 0: "reset", Escape: "reset" };
/** @type {Record<string, number>} */
const ARROWS = { ArrowLeft: -1, ArrowRight: 1 };

/** Puts the cursor on a chart's next value in view, and at the same instant on its clock's other charts. @param {uPlot} plot @param {number} by */
function stepCursor(plot, by) {
  const { min = 0, max = 0 } = plot.scales.x;
  const values = [...plot.data[0]].filter((value) => value >= min && value <= max);
  const place = values.indexOf(plot.data[0][plot.cursor.idx ?? -1]);
  const value = place < 0 ? values.at(by > 0 ? 0 : -1) : values[place + by];
  if (value === undefined) return;
  for (const one of onClock.has(plot) ? onClock : [plot])
    one.setCursor({ left: one.valToPos(value, "x"), top: 0 });
}

/** @param {HTMLElement} button */
async function copy(button) {
  const code = /** @type {HTMLElement} */ (button.nextElementSibling);
  try {
    await navigator.clipboard.writeText(code.textContent?.trimEnd() ?? "");
    button.textContent = "Copied";
  } catch {
    // A page that came over plain HTTP from another machine has no clipboard.
    getSelection()?.selectAllChildren(code);
    button.textContent = "Selected";
  }
  setTimeout(() => Object.assign(button, { textContent: "Copy" }), SAID_MS);
}

addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement && target.dataset.action)) return;
  if (target.dataset.action === "copy") void copy(target);
  else move(target.dataset.action);
});

addEventListener("dblclick", ({ target }) => {
  if (target instanceof Element && target.closest(".timeline .u-over")) move("reset");
});

addEventListener("keydown", (event) => {
  const { target, key, shiftKey } = event;
  if (!(target instanceof HTMLElement) || event.ctrlKey || event.metaKey || event.altKey) return;
  const figure = target.closest("figure");
  const plot = figure && drawn.get(figure)?.plot;
  const control = shiftKey && key in ARROWS ? (ARROWS[key] < 0 ? "earlier" : "later") : KEYS[key];
  if (target.role === "switch" && (key === "Enter" || key === " ")) target.click();
  else if (control && target.closest(".timeline"))
    move(control, control === "in" ? plot?.data[0][plot.cursor.idx ?? -1] : undefined);
  else if (plot && key in ARROWS) stepCursor(plot, ARROWS[key]);
  else return;
  event.preventDefault();
});

addEventListener("toggle", drawAll, { capture: true });
addEventListener("resize", fitAll);
// Paper has its own width, and changing to it fires no resize.
matchMedia("print").addEventListener("change", fitAll);
drawAll();
