// Each official client tries to connect, list and call. It gives undefined, or why it could not.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { onTestFinished, supportFile } from "../support/context.js";
import { MODERN } from "./bendable-server.js";

const INFO = { name: "oracle", version: "1" };

async function attempt(client, transport, job, timeout) {
  try {
    await client.connect(transport, { timeout });
    const { prompts, resources } = client.getServerCapabilities();
    const { tools } = await client.listTools(undefined, { timeout });
    if (prompts) await client.listPrompts(undefined, { timeout });
    if (resources) await client.listResources(undefined, { timeout });
    await job({ name: "work", arguments: {} });
    return tools.length === 0 ? "it sees no tools" : undefined;
  } catch (error) {
    return error.message;
  } finally {
    await client.close();
  }
}

export function typescript1(url, timeout) {
  const client = new Client(INFO);
  const call = (params) => client.callTool(params, undefined, { timeout });
  return attempt(client, new StreamableHTTPClientTransport(new URL(url)), call, timeout);
}

export async function typescript2(url, timeout, era) {
  let dropped;
  const warn = (words) => {
    if (/excluding tool/.test(words)) dropped = words;
  };
  const client = new v2.Client(INFO, {
    versionNegotiation: { mode: era === MODERN ? "auto" : "legacy" },
    logger: { warn, debug() {} },
  });
  const call = (params) => client.callTool(params, { timeout });
  const transport = new v2.StreamableHTTPClientTransport(new URL(url));
  return (await attempt(client, transport, call, timeout)) ?? dropped;
}

/** One Python process takes all the attempts, side by side. */
export function startPythonClient(python) {
  const child = spawn(python, [supportFile("python-client.py")], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill());
  const waiting = [];
  createInterface(child.stdout).on("line", (line) => {
    const [number, problem] = JSON.parse(line);
    waiting[number](problem ?? undefined);
  });
  return (url, timeout) =>
    new Promise((resolve) => {
      child.stdin.write(`${JSON.stringify([waiting.push(resolve) - 1, url, timeout / 1000])}\n`);
    });
}
