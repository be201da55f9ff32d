import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { supportFile } from "../support/context.js";

export const ROOT = supportFile("../../");

const names = ["README.md", ...readdirSync(join(ROOT, "docs")).map((name) => `docs/${name}`)];

/** The text of each page of the manual, by its path from the root. */
export const PAGES = Object.fromEntries(
  names
    .filter((name) => name.endsWith(".md"))
    .map((name) => [name, readFileSync(join(ROOT, name), "utf8").replaceAll("\r\n", "\n")]),
);

const FENCED = /^ *```(\w*)\n(.*?)^ *```$/gms;

export const blocksOf = (page) =>
  [...page.matchAll(FENCED)].map(([, language, code]) => ({ language, code }));

export const proseOf = (page) => page.replace(FENCED, "");
