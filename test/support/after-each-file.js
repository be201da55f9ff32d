// Test files share a process, so each must leave it as it was.
import { rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, vi } from "vitest";

// No test, nor any process that one starts, may see the logins of whoever runs it.
const configFolder = join(tmpdir(), `mcp-soak-test-config-${process.pid}`);
process.env.XDG_CONFIG_HOME = configFolder;

afterAll(() => {
  rmSync(configFolder, { recursive: true, force: true });
  vi.unstubAllEnvs();
  vi.unstubAllGlobals();
  vi.useRealTimers();
});
