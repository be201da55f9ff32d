import type { Command } from "commander";
import { withExample } from "./flags.ts";
import type { Terminal } from "./terminal.ts";

export function addClients(program: Command, terminal: Terminal): void {
  const command = program
    .command("clients")
    .description("list the named clients: their limits and habits, and the sources")
    .argument("[names...]", "only these")
    .option("--json", "print them as JSON");
  withExample(command, "mcp-soak clients openai-agents");
  command.action(async (names: string[], { json }: { json?: boolean }) => {
    const { describeClients, knownClients } = await import("../commands/clients.ts");
    const clients = knownClients(names);
    await terminal.print(json ? `${JSON.stringify(clients, null, 2)}\n` : describeClients(clients));
  });
}
