import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, vi } from "vitest";
import { soak } from "../../src/index.ts";
import { waiting } from "../support/concurrent.js";
import { findingOf, freePort, scratch } from "../support/context.js";
import { cli, execute, LAUNCHER } from "../support/programs.js";
import { startSdk } from "../support/sdk.js";

waiting(
  "stdio servers are watched unasked, and a source that cannot be read leaves the verdict open",
  async () => {
    const load = { clients: 2, rate: 10, duration: "2s" };
    const { snapshot } = await soak({
      target: { command: [process.execPath, LAUNCHER, "serve", "--stdio"] },
      load,
    });
    expect(snapshot.resources[0].gauges[0].processes[0].at(-1)[1]).toBeGreaterThan(
      2 * 30 * 2 ** 20,
    );
    const { target, origin } = await startSdk("v2 modern", {
      before: ({ url }, out) => url === "/metrics" && out.writeHead(401).end(),
    });
    const unread = await soak({ target, load, watch: { serverMetrics: [`${origin}/metrics`] } });
    expect(findingOf(unread, "memory-growth").summary).toContain("HTTP 401");
    expect(unread.verdict).toBe("inconclusive");
  },
);

waiting(
  "after kill -9 the last checkpoint opens, and Prometheus was served meanwhile",
  async () => {
    const { url, seen } = await startSdk("v2 modern");
    const [file, port] = [scratch(), await freePort()];
    const running = cli(
      "soak",
      url,
      "--tool",
      "echo",
      "-R",
      "20",
      "-d",
      "1m",
      "-o",
      file("soak.json"),
      "--prometheus",
      port,
    );
    running.child.stdout.destroy();
    running.catch(() => {});
    await vi.waitFor(
      () => expect(JSON.parse(readFileSync(file("soak.json"))).calls.ok).toBeGreaterThan(20),
      { timeout: 30_000, interval: 200 },
    );
    const scraped = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
    running.child.kill("SIGKILL");
    const ok = Number(/^mcp_soak_calls_total\{step="echo",outcome="ok"\} (\d+)$/m.exec(scraped)[1]);
    expect(seen().calls - ok).toBeLessThan(60);
    expect(scraped).toContain(`mcp_soak_latency_seconds_bucket{step="echo",le="+Inf"} ${ok}`);
    expect((await cli("report", file("soak.json"), "-o", file("soak.html"))).stdout).toMatch(
      /^INCONCLUSIVE.*did not reach its end/s,
    );
  },
);

waiting(
  "a suspended generator does not hold its sleep against the target, and SIGTERM gives the partial result",
  async () => {
    const { url, seen, server } = await startSdk("v2 modern");
    // By default it would close idle connections just as the generator wakes and uses one.
    server.keepAliveTimeout = 60_000;
    const flags = [
      "--tool",
      "slow",
      "--args",
      '{"endMs":300}',
      "-R",
      "20",
      "-d",
      "1m",
      "--timeout",
      "4s",
      "--assert",
      "max < 2s",
      "--json",
      "-o",
      scratch()("soak.json"),
    ];
    const running = cli("soak", url, ...flags);
    const after = (calls) => vi.waitUntil(() => seen().calls > calls, 30_000);
    await after(10);
    running.child.kill("SIGSTOP");
    await sleep(5500);
    running.child.kill("SIGCONT");
    await after(30);
    running.child.kill("SIGTERM");
    const { code, stdout } = await running;
    const result = JSON.parse(stdout);
    expect(code).toBe(130);
    expect(result.latencyMs.count).toBe(result.calls.total);
    expect(findingOf(result, "max < 2s").status).toBe("not-tested");
    expect(result.calls.total).toBeLessThan(100);
    // The signal can catch a call that is not yet sent. It times out, and that is our doing.
    expect(result.failures.timeout?.excused ?? 0).toBe(result.calls.failed);
    expect(findingOf(result, "suspended").status).toBe("warn");
  },
);

waiting(
  "past a limit on file size, a soak goes on, says so, and leaves no half file",
  async ({ skip }) => {
    skip(process.platform === "win32");
    const { url } = await startSdk("v2 modern");
    const file = scratch();
    const { code, stdout, stderr } = await execute([
      ...["sh", "-c", 'ulimit -f 2; exec "$@"', "sh", process.execPath, LAUNCHER],
      ...["soak", url, "-d", "6s", "--json", "-o", file("soak.json")],
    ]);
    expect(JSON.parse(stdout).complete).toBe(true);
    expect(stderr).toMatch(/Cannot write .*EFBIG/);
    expect([code, readdirSync(file())]).toEqual([3, []]);
  },
);
