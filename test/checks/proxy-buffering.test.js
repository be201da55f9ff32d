import { expect, vi } from "vitest";
import { expectFinding, inStyles } from "../support/checking.js";
import { waiting } from "../support/concurrent.js";
import { applyFix, linesUnder } from "../support/proxies.js";
import { BUFFERING_ROWS, startRow } from "./buffering-rows.js";

vi.setConfig({ maxConcurrency: 20 });

for (const [style, product, name, lines, usually, settings = {}] of inStyles(BUFFERING_ROWS)) {
  const verdict = settings[style] ?? usually;
  waiting(`${style}: ${product} with ${name}: ${verdict}`, async (context) => {
    const through = async (config) => (await startRow(context, style, product, config, settings))();
    const expectStreaming = async (config) => {
      const first = await through(config);
      // A busy machine can really delay one call, while a set-up that delays does so every time.
      expectFinding(first.status === "warn" ? await through(config) : first, "pass");
    };
    if (verdict === "streams") return expectStreaming(lines);
    const first = await through(lines);
    const found = first.fix?.startsWith("Check again") ? await through(lines) : first;
    if (verdict === "delayed") expectFinding(found, "pass|warn");
    else expectFinding(found, "fail", { cause: verdict });
    if (found.status === "pass") return;

    expect(found.evidence.arrivals[0].label).toBe("as sent");
    const fixed =
      product === "Express" ? linesUnder(product, found.fix) : applyFix(product, lines, found.fix);
    await expectStreaming(fixed);
  });
}
