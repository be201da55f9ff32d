// For each parser: what it is meant to read comes back as written, and nothing else makes it throw.
import { writeFileSync } from "node:fs";
import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { stringify } from "yaml";
import { StartError } from "../../src/core/start-error.ts";
import { parseBytes, parseDurationMs } from "../../src/core/units.ts";
import { typed } from "../../src/scenario/data/cells.ts";
import { readCsv } from "../../src/scenario/data/csv.ts";
import { literally } from "../../src/scenario/placeholders.ts";
import { pathOf, resultAt } from "../../src/scenario/result-path.ts";
import { toPlan } from "../../src/scenario/scenario.ts";
import { readScenarioFile } from "../../src/scenario/scenario-file.ts";
import { SchemaPlace } from "../../src/scenario/schema-place.ts";
import { Templates } from "../../src/scenario/templates.ts";
import { Mistake } from "../../src/scenario/values.ts";
import { maskCredentials } from "../../src/secrets/in-json.ts";
import { Secrets } from "../../src/secrets/secrets.ts";
import { holdsCredential } from "../../src/secrets/settings.ts";
import { maskUrl } from "../../src/secrets/urls.ts";
import { scratch } from "../support/context.js";

afterEach(() => vi.unstubAllEnvs());

const holds = (name, ...property) =>
  test(name, () => fc.assert(fc.property(...property), { seed: 1, numRuns: 200 }));

const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units) });
const planOf = (more) => toPlan({ target: "http://127.0.0.1/", ...more });
const loadOf = (load) => planOf({ load }).load;

/** Undefined for a refusal. Any other error fails the test. */
function unlessRefused(read) {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof StartError)) throw error;
  }
}

function rendered(args, flowNumber = 0) {
  const plan = planOf({ tool: "t", args, load: { seed: 1 } });
  return new Templates(plan, new Secrets()).compile(args).render({ flowNumber, clientNumber: 0 });
}

const UNITS = { d: 86400e3, h: 3600e3, m: 60e3, s: 1000, ms: 1 };
holds(
  "a duration is the sum of its parts",
  fc.array(fc.tuple(fc.nat(999), fc.constantFrom(...Object.keys(UNITS))), {
    minLength: 1,
    maxLength: 4,
  }),
  fc.constantFrom("", " "),
  (parts, space) =>
    parseDurationMs(parts.map(([amount, unit]) => amount / 4 + space + unit).join(space)) ===
    parts.reduce((total, [amount, unit]) => total + (amount / 4) * UNITS[unit], 0),
);

holds(
  "a duration with a stray sign, mark or number is not read in part",
  fc.nat(),
  fc.constantFrom("-#s", "#,5s", "#.5.5s", "1m#", "# 5s", "#sec", "#e3s", "s#"),
  (amount, form) => parseDurationMs(form.replace("#", amount)) === undefined,
);

holds(
  "a size is in powers of 1024",
  fc.nat(9999),
  fc.constantFrom(["B", 0], ["kb", 1], [" KiB", 1], ["MB", 2], ["GB", 3]),
  (amount, [unit, power]) =>
    parseBytes(amount + unit) === amount * 1024 ** power &&
    [amount, `-${amount}${unit}`, `1,${amount}${unit}`].every((bad) => !parseBytes(`${bad}`)),
);

holds(
  "stages, spans, shares and shards come back as written",
  fc.array(fc.tuple(fc.integer({ min: 1, max: 9999 }), fc.nat(9999)), { minLength: 1 }),
  fc.constantFrom("..", " .. ", "..."),
  fc.integer({ min: 1, max: 100 }),
  (stages, dots, part) => {
    const [[ms]] = stages;
    const load = loadOf({
      ...{ rate: 1, clients: 100, stages: stages.map(([ms, to]) => `${ms}ms:${to}`) },
      ...{ cancel: `${part}%`, cancelAfter: `1ms${dots}${ms}s`, shard: `${part}/100` },
    });
    expect(load).toMatchObject({
      stages: stages.map(([durationMs, to]) => ({ durationMs, to })),
      cancel: { share: part / 100, afterMs: [1, ms * 1000] },
      shard: { index: part - 1, count: 100 },
    });
  },
);

holds(
  "a time is the same instant in any zone, and a day that does not exist is refused",
  fc.integer({ min: 0, max: 25e6 }).map((minutes) => minutes * 60e3),
  fc.constantFrom(["Z", 0], [":00Z", 0], [":00.000+05:30", 330], ["-0800", -480]),
  fc.constantFrom("T", " "),
  (ms, [end, offsetMinutes], separator) => {
    const local = new Date(ms + offsetMinutes * 60e3).toISOString().slice(0, 16);
    const startAt = local.replace("T", separator) + end;
    expect(Date.parse(loadOf({ startAt }).startAt)).toBe(ms);
    expect(() => loadOf({ startAt: startAt.replace(/-\d\d-\d\d/, "-02-30") })).toThrow(/a time/);
  },
);

holds(
  "any text in a load setting is refused, or gives finite numbers",
  fc.constantFrom("rate", "duration", "stages", "cancelAfter", "abandon", "shard", "maxMessage"),
  textOf(..."019.:/% -e", "s", "ms", "..", "KB", "Infinity"),
  (key, text) => {
    const load = unlessRefused(() =>
      loadOf({ cancel: "1%", [key]: key === "stages" ? [text] : text }),
    );
    expect(JSON.stringify(load ?? {})).not.toMatch(/null|-\d/);
  },
);

const templateText = textOf(..."${}(),.[] \"'a1", "${", "$${", "env", "choice", "random", "text");
holds("text that is made literal renders as itself", templateText, (text) => {
  expect(rendered(literally({ text }))).toEqual({ text });
});

holds("any template is refused, or renders as JSON", templateText, (text) => {
  const args = unlessRefused(() => rendered({ text })) ?? {};
  expect(JSON.parse(JSON.stringify(args))).toEqual(args);
});

holds(
  "random stays within its bounds, with their decimals",
  fc.integer({ min: -1e9, max: 1e9 }),
  fc.nat(50),
  fc.nat(4),
  fc.nat(),
  (first, width, decimals, flowNumber) => {
    const [least, most] = [first, first + width].map((end) =>
      (end / 10 ** decimals).toFixed(decimals),
    );
    const { value } = rendered({ value: `\${random(${least}, ${most})}` }, flowNumber);
    return value >= least && value <= most && Number(value.toFixed(decimals)) === value;
  },
);

holds(
  "choice gives one of its options, whose quotes may hold commas",
  fc.array(textOf(..."a1, ()"), { minLength: 1 }),
  fc.constantFrom('"', "'"),
  fc.nat(),
  (options, quote, flowNumber) => {
    const list = options.map((option) => quote + option + quote).join(", ");
    expect(options).toContain(rendered({ value: `\${choice(${list})}` }, flowNumber).value);
  },
);

test("a number too long to hold exactly is not rounded", () => {
  expect(rendered({ id: "${choice(12345678901234567891)}" }).id).toBe("12345678901234567891");
  expect(() => rendered({ id: "${random(1, 12345678901234567891)}" })).toThrow(/15 digits/);
});

holds(
  "a path leads to its value in either spelling, through JSON text too",
  fc.array(fc.tuple(fc.oneof(fc.nat(3), fc.constantFrom("a", "b c", "__proto__")), fc.boolean()), {
    minLength: 1,
    maxLength: 6,
  }),
  fc.boolean(),
  (steps, hasBrackets) => {
    const result = steps.reduceRight((inner, [key, isText]) => {
      const outer = typeof key === "number" ? [...Array(key).fill(0), inner] : { [key]: inner };
      return isText ? JSON.stringify(outer) : outer;
    }, 42);
    const path = steps
      .map(([key]) => (hasBrackets && typeof key === "number" ? `[${key}]` : `.${key}`))
      .join("");
    expect(resultAt(result, pathOf(path))).toBe(42);
    expect(resultAt(result, pathOf(`${path}.constructor`))).toBeUndefined();
    const later = { tool: "b", args: { value: `\${hit${path}}` } };
    const plan = planOf({ flows: [{ steps: [{ tool: "a", capture: { hit: "x" } }, later] }] });
    const { render } = new Templates(plan, new Secrets()).compile(later.args);
    expect(render({ captured: new Map([["hit", result]]) })).toEqual({ value: 42 });
  },
);

holds(
  "numbers as any country writes them are read rightly, or refused",
  fc.array(fc.tuple(fc.integer({ min: -1e8, max: 1e8 }), fc.nat(3)), {
    minLength: 1,
    maxLength: 4,
  }),
  fc.constantFrom("en-US", "de-DE", "fr-FR", "de-CH", "sv-SE"),
  (amounts, locale) => {
    const numbers = amounts.map(([digits, decimals]) => digits / 10 ** decimals);
    const texts = numbers.map((number) => number.toLocaleString(locale));
    const read = typed(texts, new SchemaPlace({ type: "number" }), { delimiter: ";" }, () => "");
    if (read instanceof Mistake) expect(read.message).toMatch(/may hold a decimal mark/);
    else expect(read).toEqual(numbers);
  },
);

holds(
  "any text is refused as CSV, or gives whole columns from lines that exist",
  textOf(...'ab,;\t"\n ', "a,b\n", "1,2\n"),
  (text) => {
    const read = readCsv(text, ["a", "b"]);
    if (read instanceof Mistake) return;
    expect([read.columns.a.length, read.columns.b.length]).toEqual(
      Array(2).fill(read.lines.length),
    );
    for (const line of read.lines) expect(text.split("\n")[line - 1].trim()).not.toBe("");
  },
);

holds(
  "a header is refused, or is one line of ASCII under a legal name",
  textOf(..."aX-: \né"),
  textOf(..."a: \t\r\n\0é"),
  (name, value) => {
    const target = { url: "http://127.0.0.1/", headers: { [name]: value } };
    for (const pair of Object.entries(unlessRefused(() => planOf({ target }).target.headers) ?? {}))
      expect(pair.join(": ")).toMatch(/^[\w-]+: [\t -~]*$/);
  },
);

holds(
  "a variable in a URL's login or query stays there, and is masked",
  fc.string({ unit: fc.constantFrom(..."a/@:?#&=% \\é"), minLength: 1 }),
  (value) => {
    vi.stubEnv("GIVEN", value);
    const written = "http://bob:${env.GIVEN}@127.0.0.1/mcp?key=${env.GIVEN}";
    const { url, proxy } = planOf({ target: { url: written, proxy: written } }).target;
    expect(proxy).toBe(url);
    const flows = [{ target: "/sse?key=${env.GIVEN}", steps: [{ list: "tools" }] }];
    expect(new URL(planOf({ flows }).flows[0].target.url).searchParams.get("key")).toBe(value);
    const { password, searchParams } = new URL(url);
    expect([decodeURIComponent(password), searchParams.get("key")]).toEqual([value, value]);
    expect(maskUrl(url)).toBe("http://***@127.0.0.1/mcp?key=***");
  },
);

holds(
  "a credential is told from the text around it, and a placeholder from a credential",
  fc.constantFrom("postgres://bob:#@db/x", "https://h/?a=1&api_key=#", "Server=db;Password=#;"),
  fc.stringMatching(/^[A-Z][A-Za-z0-9]{3,20}$/),
  (form, value) => {
    const [written, named] = [value, "${env.A}"].map((one) => form.replace("#", () => one));
    expect(maskCredentials({ text: written })).toEqual({ text: form.replace("#", "***") });
    expect(maskCredentials({ text: named })).toEqual({ text: named });
    expect(holdsCredential(written, ["env", "DSN"])).toBe(true);
  },
);

const KEYS = [
  ...["target", "load", "flows", "data", "assert", "answers", "watch", "tool", "args", "steps"],
  ...[
    "url",
    "command",
    "headers",
    "auth",
    "parallel",
    "capture",
    "expect",
    "think",
    "name",
    "file",
  ],
];
const leaf = fc.constantFrom(null, 0, true, "", "a", "/b", "//", "${a}", "${", "http://127.0.0.1/");
const anything = fc.anything({ key: fc.constantFrom(...KEYS), values: [leaf], maxDepth: 3 });
holds(
  "any shape of scenario is refused or planned",
  anything,
  fc.constantFrom(
    ...KEYS.map((key) => (value) => ({ [key]: value })),
    (target) => ({ flows: [{ target, steps: [{ tool: "a" }] }] }),
    ...KEYS.map((key) => (value) => ({ flows: [{ steps: [{ tool: "a", [key]: value }] }] })),
  ),
  (value, place) => {
    expect(unlessRefused(() => planOf(place(value)))?.flows ?? [{}]).not.toHaveLength(0);
  },
);

test("a file gives the scenario that was saved, and a damaged one is refused or read", () => {
  const file = scratch()("s.yaml");
  const read = (text) => {
    writeFileSync(file, text);
    return readScenarioFile(file).scenario;
  };
  const args = fc.dictionary(fc.stringMatching(/^[a-z]+$/), fc.oneof(fc.string(), fc.integer()));
  const junk = textOf(...":-[]{}&*!|>%@\"'#\n\t ");
  fc.assert(
    fc.property(
      args,
      fc.constantFrom(stringify, JSON.stringify),
      fc.nat(30),
      junk,
      (args, save, at, more) => {
        const text = save({ tool: "a", args });
        expect(read(text)).toEqual({ tool: "a", args });
        unlessRefused(() => read(text.slice(0, at) + more + text.slice(at)));
      },
    ),
    { seed: 1, numRuns: 200 },
  );
});
