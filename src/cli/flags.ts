import type { Command } from "commander";
import { StartError } from "../core/start-error.ts";

/** Flags as commander gives them. The scenario schema checks every value. */
export type Flags = Record<string, unknown>;

export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export const withExample = (command: Command, ...examples: string[]): Command =>
  command.addHelpText("before", `Example:\n${examples.map((line) => `  ${line}\n`).join("")}`);

export const withTargetFlags = (command: Command): Command =>
  command
    .optionsGroup("Reaching the target:")
    .option("-H, --header <line>", 'send "Name: value" with every request; repeatable', repeated)
    .option(
      "--token-command <command>",
      "a shell command that prints a bearer token; run again before it expires",
    )
    .option("--url <url>", "in place of a scenario's")
    .option("--transport <name>", "streamable-http or legacy-sse (default: detected)")
    .option(
      "--protocol <date>",
      "the MCP revision, such as 2025-11-25 (default: the newest served)",
    )
    .option("--http2", "use HTTP/2, over TLS or in cleartext")
    .option("--cookies", "give each client a cookie jar")
    .option("--cacert <file>", "trust the certificates in this PEM file")
    .option("--cert <file>", "a client certificate, in PEM")
    .option("--key <file>", "its key, if that is in another file")
    .option("-k, --insecure", "do not check the server's certificate")
    .option("--proxy <url>", "go through a forward proxy")
    .option(
      "--resolve <host:port:address>",
      "use this address in place of DNS; repeatable",
      repeated,
    )
    .option("--instance-header <name>", "a response header that names the backend")
    .option("--timeout <duration>", "give up on a call after this long (default: 60s)")
    .option("--max-message <size>", "the largest message accepted (default: 32MB)");

export const withLoadFlags = (command: Command): Command =>
  command
    .optionsGroup("What to call:")
    .option("--tool <name>", "the tool to call (default: only tools/list is sent)")
    .option("--args <json>", "its arguments")
    .option("--no-progress", "send no progress token")
    .optionsGroup("How much:")
    .option("-c, --clients <n>", "independent clients, each with its own session (default: 10)")
    .option("-R, --rate <n>", "flows started per second, however slow the target is")
    .option("--arrivals <kind>", "even or poisson (default: even)")
    .option("-d, --duration <duration>", "how long to measure (default: 10s)")
    .option("-n, --count <n>", "stop after this many flows")
    .option(
      "--stage <duration:level>",
      "ramp the rate or, without --rate, the clients; repeatable",
      repeated,
    )
    .option("--warmup <duration>", "load that comes first and is not counted")
    .option("--max-in-flight <n>", "calls waiting at once (default: up to 10,000)")
    .option("--seed <n>", "repeat the same random choices")
    .optionsGroup("How clients behave:")
    .option("--session-flows <n>", "a client leaves after this many flows, and a new one comes")
    .option("--abandon <share>", "such as 50%: clients that leave without ending their session")
    .option("--new-connections", "open a connection for each request")
    .option("--cancel <share>", "such as 5%: calls to cancel")
    .option("--cancel-after <duration>", "how long those run first (default: 10ms)")
    .optionsGroup("Judging:")
    .option(
      "--assert <threshold>",
      'such as "p99 < 500ms" or "errors < 0.1%"; repeatable',
      repeated,
    );

export const withOutputFlags = (command: Command): Command =>
  command
    .optionsGroup("Output:")
    .option("--json", "print the result as JSON, and nothing else, on stdout")
    .option(
      "-o, --output <file>",
      "write it as .json, .html, .md, .xml, .csv or .hlog; repeatable",
      repeated,
    );

/** The flags that were given, out of these. */
export function given(flags: Flags, names: string[]): Flags {
  return Object.fromEntries(
    names.filter((name) => flags[name] !== undefined).map((name) => [name, flags[name]]),
  );
}

const SHELL = process.platform === "win32" ? ["cmd", "/c"] : ["sh", "-c"];

export function targetFrom(
  url: string | undefined,
  command: string[] | undefined,
  flags: Flags,
): Flags {
  const lines = flags.header as string[] | undefined;
  return {
    ...given({ url: url ?? flags.url, command, headers: lines && headersFrom(lines) }, [
      "url",
      "command",
      "headers",
    ]),
    ...(typeof flags.tokenCommand === "string" && {
      auth: { command: [...SHELL, flags.tokenCommand] },
    }),
    ...given(flags, [
      "transport",
      "protocol",
      "http2",
      "cookies",
      "cacert",
      "cert",
      "key",
      "insecure",
      "proxy",
      "resolve",
      "instanceHeader",
    ]),
  };
}

function headersFrom(lines: string[]): Record<string, string> {
  const headers = new Map<string, string>();
  for (const line of lines) {
    const cut = line.indexOf(":");
    if (cut < 0)
      throw new StartError('--header: write it as "Name: value", with the colon and the quotes');
    const name = line.slice(0, cut).trim().toLowerCase();
    const values = [headers.get(name), line.slice(cut + 1).trim()].filter(
      (value) => value !== undefined,
    );
    headers.set(name, values.join(name === "cookie" ? "; " : ", "));
  }
  return Object.fromEntries(headers);
}

export function jsonFrom(flag: string, text: unknown): unknown {
  try {
    return typeof text === "string" ? JSON.parse(text) : undefined;
  } catch (error) {
    const where = /at position \d+/.exec((error as Error).message)?.[0];
    throw new StartError(
      `${flag} is not JSON${where ? ` ${where}` : ""}. Quote it for the shell, as in '{"q": "x"}'.`,
    );
  }
}

const LOAD_KEYS = [
  "clients",
  "rate",
  "arrivals",
  "duration",
  "count",
  "stages",
  "warmup",
  "maxInFlight",
  "seed",
  "timeout",
  "maxMessage",
  "progress",
  "sessionFlows",
  "abandon",
  "newConnections",
  "cancel",
  "cancelAfter",
  "streams",
  "stopEarly",
  "workers",
  "shard",
  "startAt",
];

export function scenarioFrom(
  url: string | undefined,
  command: string[] | undefined,
  flags: Flags,
): Flags {
  const args = jsonFrom("--args", flags.args);
  return {
    target: targetFrom(url, command, flags),
    load: given(
      { ...flags, stages: flags.stage, progress: flags.progress ? undefined : false },
      LOAD_KEYS,
    ),
    ...watchFrom(flags),
    ...given({ ...flags, args }, ["tool", "args", "assert"]),
  };
}

function watchFrom(flags: Flags): Flags {
  const headers = headersFrom((flags.serverMetricsHeader ?? []) as string[]);
  const serverMetrics = (flags.serverMetrics as string[] | undefined)?.map((url) => ({
    url,
    headers,
  }));
  const watch = given(
    { serverMetrics, gauges: flags.gauge, pids: flags.pid, coolDown: flags.coolDown },
    ["serverMetrics", "gauges", "pids", "coolDown"],
  );
  return Object.keys(watch).length > 0 ? { watch } : {};
}

const FLAG_NAMES: Record<string, string> = {
  target: "The target",
  url: "The URL",
  command: "The command after --",
  load: "The load",
  headers: "--header",
  auth: "--token-command",
  stages: "--stage",
  gauges: "--gauge",
  pids: "--pid",
};

/** The flag behind a place in a scenario. */
export function flagAt([section, key]: PropertyKey[]): string {
  const name = String(
    (section === "target" || section === "load" || section === "watch") && key !== undefined
      ? key
      : section,
  );
  return FLAG_NAMES[name] ?? `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}
