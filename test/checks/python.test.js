// Healthy servers on the official Python SDK. CI tries each directly and behind nginx.
import { expect, vi } from "vitest";
import { check } from "../../src/index.ts";
import { expectFinding, finding, reproduce, sampled } from "../support/checking.js";
import { waiting } from "../support/concurrent.js";
import { findingOf } from "../support/context.js";
import { applyFix, startProxy } from "../support/proxies.js";
import { PYTHON_KINDS, startPython } from "../support/python.js";

// Each Python process takes over a CPU-second to start.
vi.setConfig({ maxConcurrency: process.env.CI ? 2 : 4 });

const PACE = { steps: 4, gapMs: 350 };
/** Nothing of these was named or exists, or the transport has none. */
const BEYOND_REACH =
  /was named|was given|no event ids|no credentials|No browser origin|only to HTTP/;

async function startPath(context, kind, isProxied, lines = ["proxy_http_version 1.1;"]) {
  const server = await startPython(kind, context);
  if (!isProxied) return server.target;
  const { url } = await startProxy(
    context,
    "nginx",
    [...lines, "proxy_set_header Host $http_host;"],
    [server],
  );
  return { url: new URL(new URL(server.url).pathname, url).href };
}

const withStatus = ({ findings }, status) =>
  findings.filter((one) => one.status === status && !BEYOND_REACH.test(one.summary));

for (const [index, kind] of sampled(PYTHON_KINDS, 4).entries()) {
  const paths = (turn) =>
    kind === "stdio" ? [false] : process.env.CI ? [false, true] : [turn % 2 === 1];

  for (const isProxied of paths(index)) {
    waiting(`${kind}${isProxied ? " behind nginx" : ""}, with an async tool`, async (context) => {
      // A stateless server loses what `report_progress` sends. The next test shows how that is mended.
      const slowTool = kind === "stateless" ? "slow_tied" : "slow";
      const target = await startPath(context, kind, isProxied);
      const result = await check({
        target,
        slowTool,
        slowArgs: PACE,
        echoTool: "echo",
        hold: "2s",
      });
      expect([...withStatus(result, "fail"), ...withStatus(result, "not-tested")]).toEqual([]);
      expect(result.verdict).toBe("pass");
    });
  }

  for (const isProxied of paths(index + 1)) {
    waiting(`${kind}${isProxied ? " behind nginx" : ""}, with a blocking tool`, async (context) => {
      const target = await startPath(context, kind, isProxied);
      const options = { target, slowArgs: { ms: 1500 }, echoTool: "echo", hold: "1s" };
      const only = process.env.CI ? undefined : ["framing", "buffering", "concurrency", "recovery"];
      const result = await check({ ...options, only, slowTool: "blocking" });
      expect(withStatus(result, "fail"), findingOf(result, "concurrency").summary).toMatchObject([
        { id: "concurrency", evidence: { fault: "blocking-tool" } },
      ]);
      for (const { evidence, summary } of withStatus(result, "not-tested"))
        expect(evidence.explainedBy, summary).toBe("concurrency");
      if (kind !== "stdio") return;
      const mended = await check({ ...options, only: ["concurrency"], slowTool: "threaded" });
      expectFinding(findingOf(mended, "concurrency"), "pass");
    });
  }
}

waiting("stateless: progress that is lost is explained", async (context) => {
  const found = await finding("buffering", await startPython("stateless", context), {
    slowTool: "slow",
    slowArgs: PACE,
  });
  expectFinding(found, "not-tested", {}, /sent no progress/);
  expect(found.fix).toContain("related_request_id=ctx.request_id");
});

waiting("stateful: nginx holds the GET stream that has the progress", async (context) => {
  const lines = ["proxy_http_version 1.0;", "proxy_ignore_headers X-Accel-Buffering;"];
  const through = async (config) =>
    finding("buffering", await startPath(context, "stateful", true, config), {
      slowTool: "slow",
      slowArgs: PACE,
    });
  const found = await through(lines);
  expectFinding(found, "fail", { pattern: "held" });
  expect((await reproduce(context, found)).stdout).toMatch(
    /^(?!.*notifications\/progress).*"done"/s,
  );
  expectFinding(await through(applyFix("nginx", lines, found.fix)), "pass");
});

waiting("stateful: uvicorn's close of an idle connection is timed", async (context) => {
  const found = await finding("idle-connection", await startPython("stateful", context), {
    hold: "7s",
  });
  expectFinding(found, "pass|warn", { cutAfterMs: expect.closeTo(5000, -3.3) });
});
