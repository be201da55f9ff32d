import type { Command } from "commander";
import { printable } from "../core/text.ts";
import { interruption } from "./exit.ts";
import { type Flags, SERVER_FLAG, withExample, withMeanings, withTargetFlags } from "./flags.ts";
import { flagAt } from "./from-flags.ts";
import type { Terminal } from "./terminal.ts";

/** Not a flag, as other users of a machine can read a command line. */
const SECRET_VARIABLE = "MCP_SOAK_CLIENT_SECRET";
/** Time to find a password and a second factor. */
const DEFAULT_WAIT = "5m";

const MEANINGS = {
  "--issuer": "the authorization server (default: the first that the server names)",
  "--resource": "what the tokens are asked for (default: as the server says)",
  "--timeout": `how long to wait for the browser (default: ${DEFAULT_WAIT})`,
  "--token-command": null,
  "--url": null,
  "--transport": null,
  "--protocol": null,
  "--http2": null,
  "--cookies": null,
  "--instance-header": null,
  "--max-message": null,
};

export function addLogin(program: Command, terminal: Terminal): void {
  const command = program
    .command("login")
    .description("log in to a server in a browser, for every later command")
    .usage("[options] <url>")
    .argument("[url]", "the server's URL, or a scenario file with its target")
    .option("--no-browser", "print the address to open, and wait")
    .option("--scope <scopes>", "ask for these, and those of the last login")
    .option(
      "--client-id <id>",
      `a client that you have registered; its secret, if any, is read from ${SECRET_VARIABLE}`,
    )
    .option("--redirect-uri <url>", "its redirect (default: /callback on any port of 127.0.0.1)");
  withExample(command, "mcp-soak login https://mcp.example.com/mcp");
  withMeanings(withTargetFlags(command), MEANINGS).action(async (url: string, flags: Flags) => {
    const { issuer: _issuer, resource: _resource, ...rest } = flags;
    const { planFrom } = await import("./plan.ts");
    const { target, load } = await planFrom(url, undefined, { timeout: DEFAULT_WAIT, ...rest });
    const { login } = await import("../commands/login.ts");
    const clientSecret = (flags.clientId && process.env[SECRET_VARIABLE]?.trim()) || undefined;
    const controls = {
      waitMs: load.timeoutMs,
      signal: interruption(),
      tell: (line: string) => terminal.tell(printable(line)),
      show(address: string, ownAddress: string) {
        const lead = flags.browser ? "If no browser opens, go to" : "To log in, open";
        terminal.tell(`${lead} this address:\n${address}`);
        if (flags.browser) openBrowser(ownAddress).catch(() => {});
      },
    };
    await terminal.print(`${await login(target, { ...flags, clientSecret }, controls, flagAt)}\n`);
  });

  withExample(program.command("logout"), "mcp-soak logout https://mcp.example.com/mcp")
    .description("forget a server's login")
    .usage("<url>")
    .argument("[url]", "the server's URL, or a scenario file with its target")
    .option(...SERVER_FLAG)
    .action(async (url: string, flags: Flags) => {
      const { planFrom } = await import("./plan.ts");
      const { target } = await planFrom(url, undefined, flags);
      const { logout } = await import("../commands/login.ts");
      await terminal.print(`${await logout(target, interruption())}\n`);
    });
}

async function openBrowser(address: string): Promise<void> {
  const { default: open } = await import("open");
  const name = process.env.BROWSER;
  await open(address, name ? { app: { name } } : {});
}
