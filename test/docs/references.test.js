import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join, posix } from "node:path";
import { expect, test } from "vitest";
import { HELP } from "./help.js";
import { PAGES, proseOf, ROOT } from "./pages.js";

/** As GitHub makes them. */
const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.+)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-"),
  );

const flagsIn = (text) => new Set(text.match(/(?<![\w-])--[a-z][a-z0-9-]+/g));
const FLAGS = flagsIn(Object.values(HELP).join("\n"));
/** Those of npm, Node and kubectl. */
const FOREIGN_FLAGS = [
  "--global",
  "--ignore-errors",
  "--ignore-scripts",
  "--max-http-header-size",
  "--max-old-space-size",
  "--tail",
];

test.each(Object.keys(PAGES))("every link and anchor in %s resolves", (name) => {
  const links = [...proseOf(PAGES[name]).matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]*))?\)/g)];
  const broken = links.filter(([, path, anchor]) => {
    const file = path === "" ? name : posix.join(posix.dirname(name), path);
    return !existsSync(join(ROOT, file)) || (anchor && !anchorsOf(PAGES[file]).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test("the README leads to every page", () => {
  const unlinked = Object.keys(PAGES).filter((name) => !PAGES["README.md"].includes(`](${name}`));
  expect(unlinked).toEqual(["README.md"]);
});

test("the manual names every flag, and none that does not exist", () => {
  const { "docs/speed.md": _otherTools, ...manual } = PAGES;
  const named = flagsIn(Object.values(manual).join("\n"));
  expect([...FLAGS].filter((flag) => !named.has(flag))).toEqual([]);
  expect([...named].filter((flag) => !FLAGS.has(flag) && !FOREIGN_FLAGS.includes(flag))).toEqual(
    [],
  );
});

test("the library's page names every export", () => {
  const library = createRequire(import.meta.url)("mcp-soak");
  const page = PAGES["docs/library.md"];
  expect(Object.keys(library).filter((name) => !page.includes(`\`${name}`))).toEqual([]);
});

test.each(Object.keys(HELP))("the help of %s opens with an example, in 80 columns", (name) => {
  const command = name === "mcp-soak" ? "" : name;
  expect(HELP[name]).toMatch(new RegExp(`^Example:\n {2}mcp-soak ${command}`));
  expect(HELP[name].split("\n").filter((line) => line.length > 80)).toEqual([]);
});
