import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.js"],
    testTimeout: 90_000,
    hookTimeout: 90_000,
    // Most tests wait on a timer, so two cores can take three files. More would upset their timing.
    maxWorkers: 3,
    chaiConfig: { truncateThreshold: 600 },
  },
});
