// Vitest runs this before any test that might use dist/, however that test was started.
import { buildIfStale } from "../../scripts/freshness.js";

export default function setup(project) {
  buildIfStale();
  project.onTestsRerun(buildIfStale);
}
