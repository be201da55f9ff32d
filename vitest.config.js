import { defineConfig } from "vitest/config";

const UNIT_TESTS = "test/**/*.unit.test.js";

export default defineConfig({
  test: {
    testTimeout: 90_000,
    hookTimeout: 90_000,
    // Most tests wait on a timer, so two cores can take three files. More would upset their timing.
    maxWorkers: 3,
    maxConcurrency: 12,
    chaiConfig: { truncateThreshold: 600 },
    projects: [
      // Loading the source afresh for each file would take longer than these tests do.
      {
        extends: true,
        test: { name: "unit", include: [UNIT_TESTS], isolate: false, unstubEnvs: true },
      },
      {
        extends: true,
        test: {
          name: "integration",
          include: ["test/**/*.test.js"],
          exclude: [UNIT_TESTS, "**/node_modules/**"],
          globalSetup: "test/support/fresh-build.js",
        },
      },
    ],
  },
});
