import { inProcess } from "../support/in-process.js";

const helpOf = async (...command) => (await inProcess(...command, "--help")).stdout;
const top = await helpOf();
const names = top.split("\nCommands:\n")[1].match(/(?<=^ {2})(?!help)\w+/gm);

/** What `--help` prints, by the command that it is for. */
export const HELP = { "mcp-soak": top };
for (const name of names) HELP[name] = await helpOf(name);
