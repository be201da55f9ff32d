import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.js"],
    testTimeout: 90_000,
    hookTimeout: 90_000,
    // Most tests wait on a timer, so even two cores can take more than two files.
    maxWorkers: 5,
    chaiConfig: { truncateThreshold: 600 },
  },
});
