import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { delimiter } from "node:path";
import { Validator } from "@cfworker/json-schema";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { parse } from "yaml";
import { startServerProcess } from "../../src/demo/process.ts";
import { scratch, supportFile } from "../support/context.js";
import { inProcess } from "../support/in-process.js";
import { LAUNCHER } from "../support/programs.js";

const folder = supportFile("../../scenarios/");
const names = readdirSync(folder).filter((name) => name.endsWith(".yaml"));

let server;
beforeAll(async () => {
  server = await startServerProcess();
});
afterAll(() => server.stop());

test.each(names)("%s runs against the built-in server", async (name) => {
  const programs = scratch();
  symlinkSync(LAUNCHER, programs("mcp-soak"));
  const url = name === "stdio.yaml" ? [] : ["--url", `${server.origin}/mcp`];
  const briefly = ["-n", "40", "-d", "3s", "--warmup", "0s", "--json"];
  vi.stubEnv("PATH", programs() + delimiter + process.env.PATH);
  const { stdout, stderr } = await inProcess("run", folder + name, ...url, ...briefly);
  expect(stdout, stderr).not.toBe("");
  const { calls, steps } = JSON.parse(stdout);
  expect(calls.failed).toBe(0);
  expect(steps[0].calls.ok).toBeGreaterThan(0);
});

test("the schema for editors accepts every example, and not a misspelling", () => {
  const schema = new Validator(
    JSON.parse(readFileSync(supportFile("../../dist/schemas/scenario.json"))),
    "2020-12",
  );
  for (const name of names)
    expect(schema.validate(parse(readFileSync(folder + name, "utf8"))).errors, name).toEqual([]);
  expect(schema.validate({ flows: [{ steps: [{ tol: "a" }] }] }).valid).toBe(false);
});
