// Compiles src/ to dist/, bundles the built-in server with its SDK, and writes the JSON Schemas.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "rolldown";
import { z } from "zod";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
rmSync("dist", { recursive: true, force: true });
// The report's script runs in a browser, so it is checked apart, and shipped as it is written.
for (const project of [".", "src/report/page"]) {
  const args = ["node_modules/typescript/bin/tsc", "--project", project];
  execFileSync(process.execPath, args, { stdio: "inherit" });
}
for (const file of ["page.js", "page.css"])
  cpSync(`src/report/page/${file}`, `dist/report/page/${file}`);

const { output } = await build({
  input: "dist/demo/server.js",
  platform: "node",
  external: [/^zod(\/|$)/],
  logLevel: "silent",
  output: { file: "dist/demo/server.js", codeSplitting: false, comments: false },
});
for (const name of ["sessions", "streams", "tools"]) rmSync(`dist/demo/${name}.js`);
writeFileSync("dist/demo/THIRD-PARTY-NOTICES.txt", licenceNotices(output[0].moduleIds));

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

function licenceNotices(moduleIds) {
  const folders = moduleIds.map(
    (id) => /^.*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(id)?.[0],
  );
  const notices = [...new Set(folders.filter(Boolean))].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json")));
    const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    const texts = files.map((file) => readFileSync(join(folder, file), "utf8"));
    return [`${name} ${version} (${license})`, ...texts].join("\n\n");
  });
  return ["server.js contains these packages.", ...notices].join(`\n\n${"-".repeat(72)}\n\n`);
}
