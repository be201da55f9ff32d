import "../support/concurrent.js";
import { describe, expect } from "vitest";
import { expectFinding } from "../support/checking.js";
import { waiting } from "../support/concurrent.js";
import { STYLES } from "../support/fixture.js";
import { applyFix, linesUnder } from "../support/proxies.js";
import { BUFFERING_ROWS, startRow } from "./buffering-rows.js";

describe.concurrent.for(STYLES)("%s", (style) => {
  for (const [product, name, lines, usually, settings = {}] of BUFFERING_ROWS) {
    const verdict = settings[style] ?? usually;
    waiting(`${product} with ${name}: ${verdict}`, async (context) => {
      const through = async (config) =>
        (await startRow(context, style, product, config, settings))();
      const found = await through(lines);
      if (verdict === "streams") return expectFinding(found, "pass");
      if (verdict === "delayed") expectFinding(found, "pass|warn");
      else expectFinding(found, "fail", { cause: verdict });
      if (found.status === "pass") return;

      expect(found.evidence.arrivals[0].label).toBe("as sent");
      const fixed =
        product === "Express"
          ? linesUnder(product, found.fix)
          : applyFix(product, lines, found.fix);
      expectFinding(await through(fixed), "pass");
    });
  }
});
