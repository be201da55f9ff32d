import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { growthFinding } from "../../src/soak/judges/growth-finding.ts";
import { restartsFinding } from "../../src/soak/judges/restarts.ts";
import { parsePs, parseStat } from "../../src/soak/sources/processes.ts";
import { samplesOf } from "../../src/soak/sources/prometheus-source.ts";
import { ResourceWatch } from "../../src/soak/sources/resource-watch.ts";
import { waiting } from "../support/concurrent.js";
import { serveHttp } from "../support/context.js";

/** No test can make the system use a pid again, so one process is made to look like another. */
const disguises = vi.hoisted(() => new Map());
vi.mock("../../src/soak/sources/processes.ts", async (original) => {
  const real = await original();
  const disguised = (one) => ({ ...one, identity: disguises.get(one.pid) ?? one.identity });
  return { ...real, listProcesses: async () => (await real.listProcesses()).map(disguised) };
});

const holdsFor = (...parts) => fc.assert(fc.property(...parts), { seed: 6 });
const anyText = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.string({ unit: fc.constantFrom(...'"\\\n\r\u2028{}()=,# 1', "up", " S ") }),
);

test("Prometheus text gives each sample of a metric, whatever its labels and neighbours hold", () => {
  const quoted = (text) => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  const sample = fc.record({
    name: fc.constantFrom("up", "up_total", "up:rate", "setup", "# HELP up"),
    labels: fc.option(fc.array(anyText, { maxLength: 3 })),
    space: fc.constantFrom(" ", "\t", "  "),
    value: fc.double({ noNaN: true, noDefaultInfinity: true }).map((value) => value + 0),
    rest: fc.constantFrom("", "\r", " 1700000000", ' # {id="1"} 9'),
  });
  holdsFor(fc.array(sample), (samples) => {
    const lines = samples.map(({ name, labels, space, value, rest }) => {
      const set = labels ? `{${labels.map((text, at) => `l${at}=${quoted(text)}`)}}` : "";
      return `${name}${set}${space}${value}${rest}`;
    });
    const expected = samples.flatMap(({ name, value }) => (name === "up" ? value : []));
    expect([...samplesOf(lines.join("\n"), "up")]).toEqual(expected);
  });
});

test.each(["up", "up ", "up NaN", "up +Inf", "up 0x10", "up 1,5", 'up{a="b 1', "up\n1"])(
  "%j is no number",
  (text) => expect([...samplesOf(text, "up")]).toEqual([Number.NaN]),
);

test("a process is read from /proc whatever its name, and from ps however it is padded", () => {
  const id = fc.integer({ min: 1, max: 2 ** 22 });
  holdsFor(id, id, id, anyText, fc.constantFrom(..."RSDZ"), (pid, parent, group, name, state) => {
    const expected = (started) =>
      state === "Z" ? [] : [{ pid, parent, group, identity: `${pid} ${started}` }];
    const stat = `${pid} (${name}) ${state} ${parent} ${group} ${"0 ".repeat(16)}4242 0 0\n`;
    expect(parseStat(stat)).toMatchObject(expected(4242));
    const started = "Sat Jan  2 12:00:00 2027";
    const columns = [pid, parent, group, 900].map((value) => `${value}`.padStart(6));
    expect(parsePs(`${columns.join(" ")} ${state}s+   ${started}\n`)).toMatchObject(
      expected(started),
    );
  });
  expect(parseStat("")).toEqual([]);
});

function watching({ onTestFinished }, watch) {
  const all = { serverMetrics: [], gauges: [], pids: [], ...watch };
  const resources = new ResourceWatch({ target: {}, load: {} }, all);
  onTestFinished(() => resources.stop());
  const heard = [];
  resources.start(performance.now(), ({ problem }) => heard.push(problem));
  const latest = () => resources.snapshot()[0];
  const until = (holds) => vi.waitUntil(() => holds(latest()), 20_000);
  const readings = (count) => until(({ gauges }) => gauges[0]?.processes.flat().length >= count);
  return { resources, heard, latest, until, readings };
}

async function watchingUrl(context, handler, gauges = []) {
  let reads = 0;
  const { origin, server } = await serveHttp((_request, out) => handler(out, reads++));
  return {
    server,
    ...watching(context, { serverMetrics: [{ url: origin, headers: {} }], gauges }),
  };
}

const MEMORY = "process_resident_memory_bytes";
const CHUNK = Buffer.alloc(2 ** 20, "\n");

function endless(out) {
  const fill = () => out.write(CHUNK);
  out.on("drain", fill);
  fill();
}
function dripping(out) {
  const timer = setInterval(() => out.write("#"), 100);
  out.on("close", () => clearInterval(timer));
}
const bomb = Buffer.concat(Array(2000).fill(gzipSync(CHUNK)));

// biome-ignore format: a table
for (const [name, handler, problem] of [
  ["is endless", endless, /larger than 32 MB/],
  ["is a gzip bomb", (out) => out.writeHead(200, { "content-encoding": "gzip" }).end(bomb), /larger than 32 MB/],
  ["drips", dripping, /no whole answer in/],
  ["redirects for ever", (out, nth) => out.writeHead(307, { location: `/${nth}` }).end(), /redirects/],
  ["is cut short", (out) => out.write(`${MEMORY} 12`, () => out.destroy()), /./],
  ["has one sample that is NaN", (out) => out.end(`${MEMORY}{a="1"} 5\n${MEMORY}{a="2"} NaN`), /no number/],
  ["adds up to infinity", (out) => out.end(`${MEMORY} 1e308\n${MEMORY} 1e308`), /no number/],
  ["says that memory is 0", (out) => out.end(`${MEMORY} 0`), /no number/],
  ["has labels that never end", (out) => out.end(`${MEMORY}${" ".repeat(1e5)}{${'a="",'.repeat(4e6)}`), /no number/],
])
  waiting(`a metrics page that ${name} gives no reading, says why, and is let go of`, async (context) => {
    const { server, resources, latest, until } = await watchingUrl(context, handler);
    await until((resource) => resource.problem?.match(problem));
    const finding = growthFinding("bytes", [latest()], { loadEndMs: 1000 });
    expect(finding).toMatchObject({ status: "not-tested", summary: expect.stringMatching(problem) });
    expect(latest().gauges).toEqual([]);
    resources.stop();
    const connections = () => new Promise((done) => server.getConnections((_, open) => done(open)));
    await vi.waitUntil(async () => (await connections()) === 0, 10_000);
  });

for (const [gauges, problem] of [
  [[], "HTTP 500"],
  [["queue_depth"], "it has no number for queue_depth"],
])
  waiting(`a source that dies warns once: ${problem}`, async (context) => {
    let reads = 0;
    const { heard } = await watchingUrl(
      context,
      (out) => out.writeHead(reads++ === 0 ? 200 : 500).end("process_open_fds 9\n"),
      gauges,
    );
    await vi.waitUntil(() => reads > 2, 20_000);
    expect(heard).toEqual([problem]);
  });

// biome-ignore format: a table
for (const [name, skewS, laterAgeS, restarts] of [
  ["a restart is seen though the server's clock is an hour behind", -3600, 0, 1],
  ["an old instance is no restart though the clock is an hour ahead", 3600, 600, 0],
])
  waiting(name, async (context) => {
    const nowS = () => Date.now() / 1000 + skewS;
    const startedS = [nowS() - 900];
    const { readings, latest } = await watchingUrl(context, (out, nth) => {
      if (nth === 1) startedS.push(nowS() - laterAgeS);
      out.setHeader("date", new Date(nowS() * 1000).toUTCString());
      out.end(`${MEMORY} 1\nprocess_start_time_seconds ${startedS.at(-1)}`);
    });
    await readings(3);
    expect(latest().restartsMs).toHaveLength(restarts);
  });

for (const [name, end] of [
  ["vanishes", (child) => child.kill()],
  ["is used again", ({ pid }) => disguises.set(pid, "a stranger")],
])
  waiting(`a pid that ${name} is a restart, and is read no further`, async (context) => {
    context.skip(process.platform === "win32");
    const child = spawn("sleep", ["60"]);
    context.onTestFinished(() => void child.kill());
    await once(child, "spawn");
    const { readings, until, latest, heard } = watching(context, { pids: [child.pid] });
    await readings(1);
    end(child);
    await until(({ problem }) => problem === "it is not running");
    expect(heard).toEqual(["it is not running"]);
    expect(latest().gauges[0].processes).toHaveLength(1);
    expect(restartsFinding([latest()], 1000)).toMatchObject({
      status: "fail",
      summary: expect.stringContaining("1 time"),
    });
  });

test("the real ps is read", async ({ skip }) => {
  const flags = ["pid", "ppid", "pgid", "rss", "state", "lstart"].flatMap((one) => [
    "-o",
    `${one}=`,
  ]);
  const text = await Promise.resolve()
    .then(() => execFileSync("ps", ["-A", ...flags], { encoding: "utf8" }))
    .catch(() => skip("there is no ps"));
  const own = parsePs(text).find(({ pid }) => pid === process.pid);
  expect(own.parent).toBe(process.ppid);
  expect(own.usage().bytes / process.memoryUsage.rss()).toBeCloseTo(1, 0);
});

for (const [name, cpuSecondsAt, isMixed] of [
  ["replicas that began in the same second cannot be cleared", (nth) => nth % 2, true],
  ["one process is not taken for several", (nth) => Math.floor(nth / 2), false],
])
  waiting(name, async (context) => {
    const { readings, latest } = await watchingUrl(context, (out, nth) =>
      out.end(
        `${MEMORY} 5\nprocess_start_time_seconds 9\nprocess_cpu_seconds_total ${cpuSecondsAt(nth)}\n`,
      ),
    );
    await readings(6);
    const { summary } = growthFinding("bytes", [latest()], { loadEndMs: 1000 });
    expect(summary.startsWith("Several processes take turns")).toBe(isMixed);
  });
