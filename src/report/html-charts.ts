import { counted } from "../core/units.ts";
import type { Block } from "./blocks.ts";
import type { Chart } from "./chart.ts";
import { type Content, html } from "./markup.ts";

/** Two rows. The other steps are folded away, and drawn only for a reader who asks. */
const SHOWN_STEPS = 6;

const CONTROLS = [
  ["earlier", "Earlier", "←"],
  ["later", "Later", "→"],
  ["in", "Zoom in", "+"],
  ["out", "Zoom out", "−"],
  ["reset", "Show the whole run", "All"],
];

const hasValues = ({ series }: Chart): boolean =>
  series.some(({ values }) => values.some((value) => value !== null));

const figure = (data: Chart): Content =>
  html`<figure tabindex="0" data-chart="${JSON.stringify(data)}"><figcaption>${data.title} <small>${data.unit}${
    data.isLog === true && ", log scale"
  }</small></figcaption><noscript>The chart needs JavaScript.</noscript></figure>`;

export const chartsHtml = (charts: Chart[], kind = ""): Content =>
  charts.some(hasValues) &&
  html`<div class="charts ${kind}">${charts.filter(hasValues).map(figure)}</div>`;

export function timelineHtml({
  title,
  clock,
  charts,
  steps,
}: Block & { kind: "timeline" }): Content {
  if (!charts.some(hasValues)) return false;
  const kinds = [...new Set(clock.moments.map(({ kind }) => kind))];
  const others = steps.slice(SHOWN_STEPS);
  return html`<section class="timeline" data-clock="${JSON.stringify(clock)}">
<div class="controls"><h2>${title} <small class="span"></small></h2><div>${CONTROLS.map(
    ([action, name, sign]) =>
      html`<button data-action="${action}" title="${name}" aria-label="${name}">${sign}</button>`,
  )}</div></div>
<p class="note">${kinds.map(
    (kind) => html`<span class="moment ${kind.replaceAll(" ", "-")}">${kind}</span> `,
  )}<span class="hint">Drag to zoom. On a chart, ← → read values, + − zoom, Shift ← → move, and 0 shows all.</span></p>
${chartsHtml(charts)}${
  steps.length > 0 &&
  html`<h2>Each step <small>by when its calls began</small></h2>${chartsHtml(steps.slice(0, SHOWN_STEPS), "small")}`
}${
  others.length > 0 &&
  html`<details><summary>${counted(others.length, "more step")}</summary>${chartsHtml(others, "small")}</details>`
}</section>`;
}
