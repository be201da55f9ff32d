import type { Finding } from "../core/finding.ts";
import { formatMs } from "../core/units.ts";
import type { Arrivals } from "../result/schema.ts";
import { arrivalsOf, type Block, type Mark, partsOfFix, passesLine, type Table } from "./blocks.ts";
import { chartsHtml, timelineHtml } from "./html-charts.ts";
import { type Content, html } from "./markup.ts";

export function blockHtml(block: Block): Content {
  switch (block.kind) {
    case "verdict":
      return html`<header class="${block.verdict}">
<h1><span class="badge">${block.verdict.toUpperCase()}</span> ${block.headline}</h1>
${block.details.map((detail) => html`<p>${detail}</p>`)}</header>`;
    case "findings":
      return (
        block.findings.length > 0 && html`<ul class="findings">${block.findings.map(finding)}</ul>`
      );
    case "passes":
      return (
        block.findings.length > 0 &&
        html`<details class="passes"><summary class="pass"><span class="badge">${block.findings.length} passed</span> <span>${passesLine(block)}</span></summary><ul class="findings">${block.findings.map(finding)}</ul></details>`
      );
    case "tiles":
      return html`<dl class="tiles">${block.tiles.map(
        ({ label, text }) => html`<div><dt>${label}</dt><dd>${text}</dd></div>`,
      )}</dl>`;
    case "charts":
      return chartsHtml(block.charts);
    case "timeline":
      return timelineHtml(block);
    case "table":
      return block.rows.length > 0 && table(block);
    case "list": {
      const items = block.items.map(
        ({ label, lines }) => html`<h3>${label}</h3>${lines.map((line) => html`<p>${line}</p>`)}`,
      );
      return (
        items.length > 0 && html`<section class="list"><h2>${block.title}</h2>${items}</section>`
      );
    }
    case "notes":
      return block.notes.map((note) => html`<p class="note">${prose(note)}</p>`);
    case "command":
      return html`<section><h2>${block.title}</h2>${copyable(words(block.command))}</section>`;
    case "tally":
    case "bars":
      return false;
  }
}

const copyable = (code: Content): Content =>
  html`<div class="code"><button data-action="copy">Copy</button><pre>${code}</pre></div>`;

/** Keeps a line from breaking at the hyphens of a flag. */
const words = (command: string): Content =>
  command.split(/( )/).map((word) => (word === " " ? word : html`<span>${word}</span>`));

const prose = (text: string): Content =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? html`<code>${part}</code>` : part));

function finding(one: Finding): Content {
  const advice = partsOfFix(one).map(({ text, code }) => [
    html`<p>${prose(text)}</p>`,
    code !== undefined && copyable(code.map((line) => html`${line}\n`)),
  ]);
  return html`<li class="${one.status}"><span class="badge">${one.status}</span>
<div><b>${one.id}</b> ${one.summary}${timelines(arrivalsOf(one))}${
    advice.length > 0 && html`<div class="fix">${advice}</div>`
  }</div></li>`;
}

const percent = (share: number): string => `${(100 * Math.min(1, Math.max(0, share))).toFixed(2)}%`;

/** Each probe on one time axis. Events that arrived together share a dot, which counts them. */
function timelines(probes: Arrivals[]): Content {
  const spanMs = Math.max(1, ...probes.map(({ endMs }) => endMs));
  const at = (ms: number) => percent(ms / spanMs);
  const rows = probes.map(({ label, headersMs, eventsMs, endMs }) => {
    const dots: { ms: number; count: number }[] = [];
    for (const ms of eventsMs) {
      const last = dots.at(-1);
      if (last && ms - last.ms < spanMs / 50) last.count++;
      else dots.push({ ms, count: 1 });
    }
    return html`<span>${label}</span><svg role="img" aria-label="Events of ${label}">
<line x2="${at(endMs)}" y1="12" y2="12"/>
${headersMs !== undefined && html`<rect x="${at(headersMs)}" y="0" width="2" height="24"/>`}
${dots.map(
  ({ ms, count }) =>
    html`<circle cx="${at(ms)}" cy="12" r="${count > 1 ? 9 : 4}"/>${
      count > 1 && html`<text x="${at(ms)}" y="16">${count}</text>`
    }`,
)}</svg><span>${formatMs(endMs)}</span>`;
  });
  const legend = "A bar marks the headers, a dot one event, and a number several at once.";
  return rows.length > 0 && html`<div class="arrivals">${rows}<small>${legend}</small></div>`;
}

function table({ header, rows, marks = [] }: Table): Content {
  const hasIntervals = marks.some(({ interval }) => interval);
  const body = rows.map(([name, ...cells], index) => {
    const { tone = "", interval } = marks[index] ?? {};
    return html`<tr class="${tone}"><th scope="row">${name}</th>${cells.map(
      (cell) => html`<td>${cell}</td>`,
    )}${hasIntervals && html`<td class="plot">${intervalPlot(interval)}</td>`}</tr>`;
  });
  const scale = html`<th class="plot"><span>¼x</span><span>same</span><span>4x</span></th>`;
  return html`<div class="table"><table><thead><tr>${header.map(
    (cell) => html`<th scope="col">${cell}</th>`,
  )}${hasIntervals && scale}</tr></thead><tbody>${body}</tbody></table></div>`;
}

function intervalPlot(interval: Mark["interval"]): Content {
  const at = (ratio: number) => percent(0.5 + Math.log2(ratio) / 4);
  return html`<svg aria-hidden="true"><rect x="50%" y="-8" width="1" height="32"/>${
    interval &&
    html`<line x1="${at(interval.low)}" x2="${at(interval.high)}" y1="8" y2="8"/><circle cx="${at(interval.ratio)}" cy="8" r="4"/>`
  }</svg>`;
}
