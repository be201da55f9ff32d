import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { expect } from "vitest";
import { waiting } from "../support/concurrent.js";
import { findingOf, scratch } from "../support/context.js";
import { inProcess } from "../support/in-process.js";
import { execute, LAUNCHER } from "../support/programs.js";
import { startSdk } from "../support/sdk.js";

waiting("each command takes the named server, and no other is run or shown", async () => {
  const { url, requests } = await startSdk("v1 sessions");
  const path = scratch();
  const [file, mark, scenario] = ["mcp.json", "mark", "new.yaml"].map((name) => path(name));
  const mcpServers = {
    docs: { url, headers: { "X-Key": "hunter2-docs" } },
    proxied: { command: "npx", args: ["mcp-remote", url, "--header", "X-Key:hunter2-proxied"] },
    other: { command: "touch", args: [mark], env: { KEY: "hunter2-other" } },
  };
  writeFileSync(file, JSON.stringify({ mcpServers }));

  const listed = await inProcess("run", file);
  expect([listed.code, requests.length]).toEqual([2, 0]);
  expect(listed.stderr).toMatch(/docs \(a URL\).*other \(a command\)/s);
  const named = (command, ...more) => inProcess(command, file, "--server", "docs", ...more);
  const all = [
    await named("run", "-n", 2, "-c", 1, "--json"),
    await named("check", "--only", "connect", "--json"),
    await named("init", "-o", scenario),
    await named("compare", "--server", "proxied", "-n", 2, "-c", 1, "--rounds", 3, "--json"),
  ];
  expect(all.slice(0, 3).map(({ code }) => code)).toEqual([0, 0, 0]);
  const keys = new Set(requests.map(({ headers }) => headers["x-key"]));
  expect([...keys]).toEqual(["hunter2-docs", "hunter2-proxied"]);
  expect(JSON.stringify([listed, all]) + readFileSync(scenario)).not.toMatch(/hunter2|touch/);
  expect(existsSync(mark)).toBe(false);
});

waiting(
  "check starts a server without the variables that its client would not pass on",
  async () => {
    const { target } = await startSdk("v1 stdio");
    const file = scratch()("claude_desktop_config.json");
    const args = ["-c", ': "${DOCS_REGION:?}"; exec "$@"', "sh", ...target.command];
    writeFileSync(file, JSON.stringify({ mcpServers: { docs: { command: "sh", args } } }));
    const { stdout } = await execute([
      ...["env", "DOCS_REGION=north", process.execPath, LAUNCHER],
      ...["check", file, "--only", "connect", "--json"],
    ]);
    expect(findingOf(JSON.parse(stdout), "connect")).toMatchObject({
      status: "fail",
      summary: expect.stringContaining("DOCS_REGION"),
      evidence: { fault: "environment" },
    });
  },
);
