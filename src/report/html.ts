import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import type { Result } from "../result/result.ts";
import { blockHtml } from "./html-blocks.ts";
import { html, Markup } from "./markup.ts";
import { blocksOf, bylineOf } from "./result-blocks.ts";

const { resolve } = createRequire(import.meta.url);

async function inlined(library: string, own: string): Promise<Markup> {
  const files = [
    resolve(`uplot/dist/${library}`),
    new URL(`../report/page/${own}`, import.meta.url),
  ];
  const texts = await Promise.all(files.map((file) => readFile(file, "utf8")));
  // A browser hashes a script after it has normalised the line ends.
  return new Markup(texts.join("\n").replaceAll("\r\n", "\n"));
}

/** One file that needs no network. Its policy lets no script run but ours, and nothing load. */
export async function renderHtml(result: Result): Promise<string> {
  const [style, script, licence] = await Promise.all([
    inlined("uPlot.min.css", "page.css"),
    inlined("uPlot.iife.min.js", "page.js"),
    readFile(resolve("uplot/LICENSE"), "utf8"),
  ]);
  const hash = createHash("sha256").update(script.source).digest("base64");
  const policy = `default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-${hash}'; base-uri 'none'; form-action 'none'`;
  const byline = bylineOf(result);
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${result.verdict.toUpperCase()}: ${byline}</title>
<style>${style}</style>
</head>
<body>
<main>
<p class="byline">${byline}</p>
${blocksOf(result).map(blockHtml)}
</main>
<!-- The charts are drawn by uPlot. ${new Markup(licence)} -->
<script>${script}</script>
</body>
</html>
`.source;
}
