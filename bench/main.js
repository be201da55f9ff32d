// `npm run bench` runs every suite but the long ones; `npm run bench -- throughput` runs those named.
import { readdirSync } from "node:fs";
import { cpus } from "node:os";
import { canPin, pathOf, startTarget } from "./harness.js";

const all = readdirSync(pathOf("suites")).map((file) => file.replace(".js", ""));
const named = process.argv.slice(2);

const unknown = named.filter((name) => !all.includes(name));
if (unknown.length > 0) {
  console.error(`There is no suite "${unknown[0]}". There are ${all.join(", ")}.`);
  process.exit(2);
}

const placing = canPin ? "generator and target on a core each" : "not pinned to cores";
console.log(`Node ${process.versions.node}, ${cpus()[0].model}, ${placing}`);
const target = await startTarget("targets/http.js");
try {
  for (const name of named.length > 0 ? named : all) {
    const { title, measure, isLong } = await import(`./suites/${name}.js`);
    if (isLong && named.length === 0) continue;
    console.log(`\n${title}`);
    await measure(target.origin);
  }
} finally {
  target.stop();
}
