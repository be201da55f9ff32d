import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import type { Result } from "../result/result.ts";
import type { Block } from "./blocks.ts";
import { blockHtml } from "./html-blocks.ts";
import { html, Markup } from "./markup.ts";
import { blocksOf, bylineOf, subjectOf } from "./result-blocks.ts";

const { resolve } = createRequire(import.meta.url);

async function inlined(library: string, own: string): Promise<Markup> {
  const files = [
    resolve(`uplot/dist/${library}`),
    // The built file, whether this one runs from `src` or from `dist`.
    new URL(`../../dist/report/page/${own}`, import.meta.url),
  ];
  const texts = await Promise.all(files.map((file) => readFile(file, "utf8")));
  // A browser hashes a script after it has normalised the line ends.
  return new Markup(texts.join("\n").replaceAll("\r\n", "\n"));
}

/** All of a page that depends on the result. */
export interface View {
  title: string;
  main: string;
}

/** Each block keeps its place even while it is empty, so that a live page changes only where it must. */
export const mainOf = (byline: string, blocks: Block[]): string =>
  html`<main><p class="byline">${byline}</p>${blocks.map((block) => html`<div>${blockHtml(block)}</div>`)}</main>`
    .source;

export function viewOf(result: Result, blocks = blocksOf(result)): View {
  const verdict = blocks.find((block) => block.kind === "verdict")?.verdict ?? result.verdict;
  const title = `${verdict.toUpperCase()}: ${subjectOf(result)}`;
  return { title, main: mainOf(bylineOf(result), blocks) };
}

export const renderHtml = (result: Result): Promise<string> => pageOf(viewOf(result));

/**
 * One file that needs no network. Its policy lets no script run but ours, and nothing load.
 * A live page may ask its own server for updates.
 */
export async function pageOf({ title, main }: View, isLive = false): Promise<string> {
  const [style, script, licence] = await Promise.all([
    inlined("uPlot.min.css", "page.css"),
    inlined("uPlot.iife.min.js", isLive ? "live.js" : "page.js"),
    readFile(resolve("uplot/LICENSE"), "utf8"),
  ]);
  const hash = createHash("sha256").update(script.source).digest("base64");
  const policy = `default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-${hash}'; base-uri 'none'; form-action 'none'${isLive ? "; connect-src 'self'" : ""}`;
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<style>${style}</style>
</head>
<body>
${new Markup(main)}
<!-- The charts are drawn by uPlot. ${new Markup(licence)} -->
<script>${script}</script>
</body>
</html>
`.source;
}
