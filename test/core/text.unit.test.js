import fc from "fast-check";
import { expect, test } from "vitest";
import { printable, shorten } from "../../src/core/text.ts";
import { maskCommand } from "../../src/secrets/commands.ts";

test("any text becomes one short, well-formed line", () => {
  const text = fc.string({ unit: fc.constantFrom("a", "😀", "\ud800", "\n", "\u001b", "\u202e") });
  fc.assert(
    fc.property(text, fc.integer({ min: 1, max: 9 }), (given, length) => {
      const line = shorten(printable(given), length);
      expect(line).toMatch(/^[a😀 \ufffd…]*$/u);
      expect(line.length).toBeLessThanOrEqual(length);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test.each([
  ["node dist/server.js --stdio private", "node dist/server.js --stdio ***"],
  ["npx -y @acme/server@1.2.0 private", "npx -y @acme/server@1.2.0 ***"],
  ["python3 -m acme.server -pprivate", "python3 -m acme.server ***"],
  ["server --token private.js --key=private.js", "server --token *** ***"],
  ["server https://bob:private@host/a.js", "server ***"],
])("%s is shown as %s", (command, shown) => {
  expect(maskCommand(command.split(" ")).join(" ")).toBe(shown);
});
