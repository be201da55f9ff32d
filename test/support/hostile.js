import { fixture } from "./results.js";

export const HOSTILE =
  "=1+1\"'><img src=x onerror=alert(1)></script><script>alert(2)</script>]]>--> &amp; | `a` ``` " +
  "[link](http://example.invalid) @octocat \u001b[2J\u009b\u202e\u0000\ud800\uffff\n# heading\n    ``` <b>";

const TEXT_KEYS = [
  "id",
  "summary",
  "fix",
  "name",
  "message",
  "address",
  "server",
  "label",
  "command",
];

/** A saved result with that text wherever a server or a user could have put some. */
export const hostile = (kind) =>
  JSON.parse(JSON.stringify(fixture(kind)), (key, value) =>
    TEXT_KEYS.includes(key) && typeof value === "string" ? HOSTILE : value,
  );
