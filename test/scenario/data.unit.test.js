import { truncateSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readCsv } from "../../src/scenario/data/csv.ts";
import { toPlan } from "../../src/scenario/scenario.ts";
import { SchemaPlace } from "../../src/scenario/schema-place.ts";
import { Templates } from "../../src/scenario/templates.ts";
import { Secrets } from "../../src/secrets/secrets.ts";
import { scratch } from "../support/context.js";

const SCHEMA = {
  properties: {
    city: { type: "string" },
    price: { anyOf: [{ $ref: "#/$defs/amount" }, { type: "null" }] },
  },
  $defs: { amount: { type: "number" } },
};
const BOTH = { city: "${rows.homeCity}", price: "${rows.price}" };

/** The arguments that each row of a file gives. */
function rowsOf(content, { name = "rows.csv", args = BOTH, ...source } = {}) {
  const file = scratch()(name);
  writeFileSync(file, content);
  const plan = toPlan({
    target: "http://127.0.0.1/",
    data: { rows: { file, ...source } },
    tool: "t",
    args,
  });
  const templates = new Templates(plan, new Secrets());
  const { render } = templates.compile(args, new SchemaPlace(SCHEMA));
  if (templates.problems.size > 0) throw new Error([...templates.problems].join());
  return plan.data.rows.lines.map((_, flowNumber) => render({ flowNumber }));
}

const CLEAN = [
  { city: "Zürich", price: 1234.5 },
  { city: "Rio; Sul", price: -2 },
];

test.each([
  ["a clean file", "homeCity,price\nZürich,1234.5\nRio; Sul,-2\n"],
  ["a BOM and CRLF", "\ufeffhomeCity,price\r\nZürich,1234.5\r\nRio; Sul,-2"],
  ["semicolons and decimal commas", 'homeCity;price\nZürich;1.234,50\n"Rio; Sul";−2\n'],
  ["UTF-16", Buffer.from("\ufeffhomeCity\tprice\r\nZürich\t1234.5\r\nRio; Sul\t-2", "utf16le")],
  ["tabs", "homeCity\tprice\nZürich\t1 234,5\nRio; Sul\t-2\n"],
  ["thousands marks", 'homeCity,price\nZürich,"1,234.50"\nRio; Sul,-2\n'],
  ["blank rows", "\nhomeCity,price\n,\nZürich,1234.5\n\n  \nRio; Sul,-2\n,\n"],
  ["a title", 'sep=,\nPrices, by "city\nprice\n\nhomeCity,price\nZürich,1234.5\nRio; Sul,-2\n'],
  ["other spellings in the header", " PRICE , Home City ,note\n1234.5, Zürich,\n-2, Rio; Sul,x\n"],
  ["a repeated header", "homeCity,price\nZürich,1234.5\nhomeCity,price\nRio; Sul,-2\n"],
])("%s reads the same", (_name, content) => {
  expect(rowsOf(content)).toEqual(CLEAN);
});

test("one column with decimal commas is not two", () => {
  expect(rowsOf("price\n1,5\n2\n", { args: { price: "${rows.price}" } })).toEqual([
    { price: 1.5 },
    { price: 2 },
  ]);
});

test("JSON and JSON Lines keep their own types, and a row can be all the arguments", () => {
  const rows = CLEAN.map(({ city, price }) => ({ home_city: city, price }));
  expect(rowsOf(`\ufeff${JSON.stringify(rows, null, 2)}`, { name: "rows.json" })).toEqual(CLEAN);
  expect(
    rowsOf(`${CLEAN.map((row) => JSON.stringify(row)).join("\r\n\r\n")}\n`, {
      name: "rows.jsonl",
      args: "${rows}",
    }),
  ).toEqual(CLEAN);
});

test.each([
  [
    "an ambiguous number",
    "homeCity;price\nBern;1.234\n",
    /line 2.*"1.234" may hold a decimal mark or a thousands mark/,
  ],
  ["mixed marks", 'homeCity,price\nA,1.5\nB,"2,5"\n', /line 3.*not "2,5"/],
  ["an unquoted comma", "homeCity,price\nBern,1,5\n", /line 2 has more cells/],
  ["a footer", "homeCity,price\nBern,1\nExported today\n", /line 3 has 1 of the header's 2 cells/],
  ["a row of totals", "homeCity,price\nBern,1\nTotal,1\n", /line 3 looks like totals/],
  ["a missing column", "homeCity,prise\nBern,1\n", /no column "price". Did you mean "prise"/],
  ["a column twice", "homeCity,Price,PRICE\nBern,1,2\n", /"price" twice/],
  [
    "an open quote",
    'homeCity,price\nBern,1\n"Genf,2\n',
    /quote in the row on line 3 is never closed/,
  ],
  [
    "a stray quote",
    'homeCity,price\nBern,1\n\n"Le" Locle,2\n',
    /line 4 has text after a closing quote/,
  ],
  ["1.500 among tabs", "homeCity\tprice\nBern\t1.500\n", /may hold a decimal mark/],
  ["1.500 among bars", "homeCity|price\nBern|1.500\n", /may hold a decimal mark/],
  [
    "an integer beyond 2^53",
    "homeCity,price\nBern,9007199254740993\n",
    /line 2.*too large to send exactly/,
  ],
  ["no rows", "homeCity,price\n", /has no rows/],
  ["Latin-1", Buffer.from("homeCity,price\nZürich,1\n", "latin1"), /not UTF-8/],
  ["UTF-16 with no mark", Buffer.from("homeCity,price\nBern,1\n", "utf16le"), /not UTF-8/],
])("%s is refused", (_name, content, message) => {
  expect(() => rowsOf(content)).toThrow(message);
});

test.each([
  ["city,\nBern,\n", ["Bern"]],
  ["city\n\ncity,price\nBern,1\n", ["Bern"]],
  ["City,,\ncity,price,note\nBern,1,x\n", ["Bern"]],
  [",city,kind\n1,Bern,town\n2,Rome,city\n3,Ulm,town\n", ["Bern", "Rome", "Ulm"]],
])("the header of %j is its first row with the column, titles aside", (text, city) => {
  expect(readCsv(text, ["city"]).columns).toEqual({ city });
});

test.each([
  ['[\n{"a": 1},\n{"a": 2,}\n]', /see line 3/],
  ['{"a": 1}\n\n{"a": NaN}\n', /see line 3/],
])("the fault in %j is put on its line", (content, message) => {
  expect(() => rowsOf(content, { name: "rows.json", args: { a: "${rows.a}" } })).toThrow(message);
});

test("two lines that could each be the header are named", () => {
  expect(readCsv("city\nBern\nLondon, City\nRome, Lazio\n", ["city"]).message).toMatch(
    /line 1 and line 3 could each be the header/,
  );
});

test("decimal settles what a file leaves open", () => {
  const priceWith = (decimal) => rowsOf("homeCity;price\nBern;1.234\n", { decimal })[0].price;
  expect([priceWith("."), priceWith(",")]).toEqual([1.234, 1234]);
});

test("a file over the limit is refused without being read", () => {
  const file = scratch()("huge.csv");
  writeFileSync(file, "");
  truncateSync(file, 300 * 2 ** 20);
  expect(() => toPlan({ target: "http://127.0.0.1/", data: { rows: file } })).toThrow(
    /larger than the limit of 256 MB/,
  );
});

test("any cells survive quoting, whatever the delimiter", () => {
  const cell = fc
    .string({ unit: fc.constantFrom("x", ",", ";", "\t", '"', "\n", " ", "é") })
    .map((text) => `v${text}`);
  fc.assert(
    fc.property(
      fc.array(fc.tuple(cell, cell), { minLength: 1 }),
      fc.constantFrom(",", ";", "\t"),
      (rows, delimiter) => {
        const lines = [["a", "b"], ...rows].map((row) =>
          row.map((text) => `"${text.replaceAll('"', '""')}"`).join(delimiter),
        );
        expect(readCsv(lines.join("\n"), ["a", "b"]).columns).toEqual({
          a: rows.map(([a]) => a),
          b: rows.map(([, b]) => b),
        });
      },
    ),
    { seed: 5, numRuns: 300 },
  );
});
