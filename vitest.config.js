import { readdirSync, readFileSync } from "node:fs";
import { defineConfig } from "vitest/config";

const UNIT_TESTS = "test/**/*.unit.test.js";

const inRoot = (path) => new URL(path, import.meta.url);
const textOf = (file) => readFileSync(inRoot(file), "utf8");

/** A mock cannot replace a module that another file has loaded, and must not outlive its own. */
const mockingTests = readdirSync(inRoot("test")).flatMap((folder) => {
  const names = readdirSync(inRoot(`test/${folder}`)).filter((name) => name.endsWith(".js"));
  const mocking = names.filter((name) => textOf(`test/${folder}/${name}`).includes("vi.mock("));
  const usesOne = (name) =>
    mocking.some((one) => one === name || textOf(`test/${folder}/${name}`).includes(`"./${one}"`));
  return names
    .filter((name) => name.endsWith(".test.js") && usesOne(name))
    .map((name) => `test/${folder}/${name}`);
});

const project = (name, settings) => ({
  test: {
    name,
    testTimeout: 90_000,
    hookTimeout: 90_000,
    maxConcurrency: 12,
    chaiConfig: { truncateThreshold: 600 },
    // Files share a process: loading the source and the SDKs afresh costs each about two CPU-seconds.
    isolate: false,
    setupFiles: "test/support/after-each-file.js",
    ...settings,
  },
});
const globalSetup = "test/support/fresh-build.js";

export default defineConfig({
  test: {
    // Most tests wait on a timer, so two cores can take several files. CI runs more cases in each, and has the time.
    maxWorkers: process.env.CI ? 2 : 4,
    projects: [
      project("unit", { include: [UNIT_TESTS], exclude: [...mockingTests, "**/node_modules/**"] }),
      project("integration", {
        include: ["test/**/*.test.js"],
        exclude: [UNIT_TESTS, ...mockingTests, "**/node_modules/**"],
        globalSetup,
      }),
      project("mocking", { include: mockingTests, isolate: true, globalSetup }),
    ],
  },
});
