import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import type { Command } from "commander";
import { StartError } from "../core/start-error.ts";
import { shorten } from "../core/text.ts";
import { interruption } from "./exit.ts";
import { type Flags, withExample, withMeanings, withTargetFlags } from "./flags.ts";

export function addInit(program: Command, stdioCommand: string[] | undefined): void {
  const command = withExample(program.command("init"), "mcp-soak init https://mcp.example.com/mcp")
    .description("list what a server offers, and write a starting scenario")
    .usage("[options] <url | -- command args...>")
    .argument("[url]", "the server's MCP endpoint")
    .option("-o, --output <file>", "the scenario to write; never one that exists", "mcp-soak.yaml");
  withMeanings(withTargetFlags(command), { "--url": null, "--instance-header": null });
  command.action(async (url: string | undefined, flags: Flags) => {
    const file = String(flags.output);
    if (existsSync(file))
      throw new StartError(`${file} already exists. Name another file with -o.`);
    if (!/\.ya?ml$/i.test(file))
      throw new StartError("-o: the scenario is YAML, so end its name in .yaml");
    const { isFileName, planFrom } = await import("./plan.ts");
    if (url !== undefined && isFileName(url))
      throw new StartError("init takes a URL or a command, not a scenario file.");
    const { initPlan } = await import("../commands/init.ts");
    const { server, offered, scenario, variables } = await initPlan(
      await planFrom(url, stdioCommand, flags),
      { signal: interruption() },
    );
    await writeFile(file, scenario, { flag: "wx" }).catch(({ message }: Error) => {
      throw new StartError(`Cannot write ${file}: ${message}`);
    });

    const lists = Object.entries(offered).filter(([, items]) => items.length > 0);
    const width = Math.min(
      32,
      Math.max(
        0,
        ...lists.flatMap(([, items]) => items.slice(0, 1000).map(({ name }) => name.length)),
      ),
    );
    console.log(server ?? "The server");
    for (const [kind, items] of lists) {
      console.log(`\n${kind} (${items.length})`);
      for (const { name, description } of items)
        console.log(shorten(`  ${name.padEnd(width)}  ${description}`.trimEnd(), 80));
    }
    console.log(`\nWrote ${file}. Choose its tools, then: mcp-soak run ${file}`);
    if (variables.length > 0)
      console.log(`It holds no secret, so first set ${variables.join(", ")}.`);
  });
}
