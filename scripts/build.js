// Compiles src/ to dist/, bundles what uses the official SDK and the command line,
// and writes the JSON Schemas.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "rolldown";
import { z } from "zod";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
rmSync("dist", { recursive: true, force: true });
// The report's script runs in a browser, so it is checked and bundled apart.
for (const project of [".", "src/report/page"]) {
  const args = ["node_modules/typescript/bin/tsc", "--project", project];
  execFileSync(process.execPath, args, { stdio: "inherit" });
}
cpSync("src/report/page/page.css", "dist/report/page/page.css");
for (const name of ["page.js", "live.js"]) {
  const output = { file: `dist/report/page/${name}`, format: "iife", comments: false };
  await build({ input: `src/report/page/${name}`, logLevel: "silent", output });
}

await bundle("dist/demo", ["server.js"]);
for (const name of ["sessions", "streams", "tools"]) rmSync(`dist/demo/${name}.js`);
await bundle("dist/mcp/official", ["first-client.js", "messages.js", "validators.js"]);
await bundleCommandLine();

const { resultSchema } = await import("../dist/result/result.js");
const { scenarioSchema } = await import("../dist/scenario/scenario.js");
mkdirSync("dist/schemas");
// `result.json` goes last: freshness.js takes it as the mark of a finished build.
for (const [name, schema] of Object.entries({ scenario: scenarioSchema, result: resultSchema })) {
  writeFileSync(
    `dist/schemas/${name}.json`,
    JSON.stringify(z.toJSONSchema(schema, { io: "input", reused: "ref" }), null, 2),
  );
}

/** Puts into each file the development packages that it uses, and their licences beside it. */
async function bundle(folder, files) {
  const moduleIds = [];
  for (const file of files.map((name) => `${folder}/${name}`)) {
    const { output } = await build({
      input: file,
      platform: "node",
      external: [/^zod(\/|$)/],
      logLevel: "silent",
      output: { file, codeSplitting: false, comments: false },
    });
    moduleIds.push(...output[0].moduleIds);
  }
  writeFileSync(`${folder}/THIRD-PARTY-NOTICES.txt`, licenceNotices(files, moduleIds));
}

/**
 * Loading 300 modules one by one, a third of them zod's, took a quarter of a short run. The files
 * lie as deep in dist/ as their sources do, so that paths from `import.meta.url` still hold.
 */
async function bundleCommandLine() {
  const { zod: _, ...leftOut } = JSON.parse(readFileSync("package.json")).dependencies;
  const largeAndRarelyLoaded = /(demo\/server|official\/validators)\.js$/;
  const { output } = await build({
    input: "dist/cli/main.js",
    platform: "node",
    external: [new RegExp(`^(${Object.keys(leftOut).join("|")})(/|$)`), largeAndRarelyLoaded],
    logLevel: "silent",
    output: { dir: "dist/cli-bundle", comments: false },
  });
  const moduleIds = output.flatMap((chunk) => chunk.moduleIds);
  const notices = licenceNotices(["the files in this folder"], moduleIds);
  const sdkNotices = readFileSync("dist/mcp/official/THIRD-PARTY-NOTICES.txt", "utf8");
  writeFileSync("dist/cli-bundle/THIRD-PARTY-NOTICES.txt", `${notices}\n\n${sdkNotices}`);
}

function licenceNotices(bundles, moduleIds) {
  const folders = moduleIds.map(
    (id) => /^.*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(id)?.[0],
  );
  const notices = [...new Set(folders.filter(Boolean))].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json")));
    const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    const texts = files.map((file) => readFileSync(join(folder, file), "utf8"));
    return [`${name} ${version} (${license})`, ...texts].join("\n\n");
  });
  return [`These packages are inside ${bundles.join(", ")}.`, ...notices].join(
    `\n\n${"-".repeat(72)}\n\n`,
  );
}
