import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import type { Command } from "commander";
import type { Starter } from "../commands/init.ts";
import { StartError } from "../core/start-error.ts";
import { shorten } from "../core/text.ts";
import { interruption } from "./exit.ts";
import { type Flags, withExample, withMeanings, withTargetFlags } from "./flags.ts";
import { ProgressLine } from "./progress-line.ts";
import { DEFAULT_COLUMNS, type Terminal } from "./terminal.ts";

export function addInit(
  program: Command,
  terminal: Terminal,
  stdioCommand: string[] | undefined,
): void {
  const command = withExample(program.command("init"), "mcp-soak init https://mcp.example.com/mcp")
    .description("list what a server offers, and write a starting scenario")
    .usage("[options] <url | config | -- command args...>")
    .argument("[url]", "the server's MCP endpoint, or a client's config file")
    .option("-o, --output <file>", "the scenario to write; never one that exists", "mcp-soak.yaml");
  withMeanings(withTargetFlags(command), {
    "--url": null,
    "--issuer": null,
    "--resource": null,
    "--instance-header": null,
  });
  command.action(async (url: string | undefined, flags: Flags) => {
    const file = String(flags.output);
    if (existsSync(file))
      throw new StartError(`${file} already exists. Name another file with -o.`);
    if (!/\.ya?ml$/i.test(file))
      throw new StartError("-o: the scenario is YAML, so end its name in .yaml");
    const { isClientConfig, isFileName, planFrom } = await import("./plan.ts");
    if (url !== undefined && isFileName(url) && !flags.server && !(await isClientConfig(url)))
      throw new StartError(
        "init takes a URL, a command or a client's config, not a scenario file.",
      );
    const { initPlan } = await import("../commands/init.ts");
    const { server, offered, scenario, variables } = await initPlan(
      await planFrom(url, stdioCommand, flags),
      { signal: interruption(), onProgress: new ProgressLine(terminal.stderr).show },
    );
    await writeFile(file, scenario, { flag: "wx" }).catch(({ message }: Error) => {
      throw new StartError(`Cannot write ${file}: ${message}`);
    });

    const lines = [
      server ?? "The server",
      ...listing(offered),
      `\nWrote ${file}. Choose its tools, then: mcp-soak run ${file}`,
      ...(variables.length > 0
        ? [`Its secrets are read from variables, so first set ${variables.join(", ")}.`]
        : []),
    ];
    await terminal.print(`${lines.join("\n")}\n`);
  });
}

/** Leaves half of a line to the description. */
const MAX_LABEL_CHARS = DEFAULT_COLUMNS / 2;

function listing(offered: Starter["offered"]): string[] {
  return Object.entries(offered).flatMap(([kind, items]) => {
    const rows = items.map(({ name, required, description }) => ({
      label: required.length > 0 ? `${name} {${required.join(", ")}}` : name,
      description,
    }));
    const longest = rows.reduce((most, { label }) => Math.max(most, label.length), 0);
    const width = Math.min(MAX_LABEL_CHARS, longest);
    const lines = rows.map(({ label, description }) =>
      shorten(`  ${label.padEnd(width)}  ${description}`.trimEnd(), DEFAULT_COLUMNS),
    );
    return rows.length > 0 ? [`\n${kind} (${rows.length})`, ...lines] : [];
  });
}
