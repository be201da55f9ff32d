import type { Command } from "commander";
import { type Flags, withExample, withOutputFlags, withTargetFlags } from "./flags.ts";
import { flagAt, given, jsonFrom, targetFrom } from "./from-flags.ts";
import type { Terminal } from "./terminal.ts";

const PLAIN_KEYS = [
  "hold",
  "slowTool",
  "echoTool",
  "notifyTool",
  "tool",
  "direct",
  "origin",
  "expectInstances",
  "timeout",
  "maxMessage",
];
const JSON_KEYS = ["slowArgs", "longArgs", "notifyArgs", "args"];

export function addCheck(
  program: Command,
  terminal: Terminal,
  stdioCommand: string[] | undefined,
): void {
  const command = program
    .command("check")
    .description("find buffering, cuts, lost sessions and blocking, with the fix")
    .usage("[options] <url | scenario | -- command args...>")
    .argument("[url]", "the server's URL, or a scenario file with its target")
    .optionsGroup("Which checks:")
    .option("--only <ids>", "such as buffering,idle-stream", (ids, earlier: string[] = []) => [
      ...earlier,
      ...ids.split(/[\s,]+/).filter(Boolean),
    ])
    .option("--hold <duration>", "how long the idle checks wait (default: 70s)")
    .option("--direct <url>", "the same server without the proxy; it gets the same headers")
    .option("--origin <url>", "a web page's origin, for the cors check")
    .option("--expect-instances <n>", "how many backends there should be")
    .optionsGroup("Tools that it may call:")
    .option("--slow-tool <name>", "reports progress for a few seconds")
    .option("--slow-args <json>", "its arguments")
    .option("--long-args <json>", "arguments that make it run about as long as --hold")
    .option("--echo-tool <name>", "returns its string argument, of up to 4 MB")
    .option("--notify-tool <name>", "makes the server notify its clients of a change")
    .option("--notify-args <json>", "its arguments")
    .option("--tool <name>", "is quick and safe to repeat, and may ask for input")
    .option("--args <json>", "its arguments");
  withExample(
    command,
    "mcp-soak check https://mcp.example.com/mcp \\",
    `  --slow-tool build_report --slow-args '{"pages":3}'`,
  );
  withOutputFlags(withTargetFlags(command)).action(
    async (url: string | undefined, flags: Flags) => {
      const { toCheckPlan } = await import("../checks/harness/plan.ts");
      const parsed = Object.fromEntries(
        JSON_KEYS.map((key) => [key, jsonFrom(flagAt([key]), flags[key])]),
      );
      const options = {
        target: targetFrom(url, stdioCommand, flags),
        ...given(flags, ["only", ...PLAIN_KEYS]),
        ...given(parsed, JSON_KEYS),
      };
      const { isFileName, planFrom } = await import("./plan.ts");
      // A scenario lends its target, with the flags that override it, and nothing else. So do placeholders.
      const hasPlaceholders = String(flags.header).includes("${");
      const scenario =
        hasPlaceholders || (url !== undefined && isFileName(url)) || flags.server !== undefined
          ? await planFrom(url, stdioCommand, { ...flags, tool: undefined, args: undefined })
          : undefined;
      const plan = toCheckPlan(options, flagAt, scenario?.target);
      const { checkPlan } = await import("../commands/check.ts");
      const { present } = await import("./present.ts");
      await present(terminal, flags, (controls) => checkPlan(plan, controls));
    },
  );
}
