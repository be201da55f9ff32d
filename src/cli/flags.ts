import type { Command } from "commander";

/** Flags as commander gives them. The scenario schema checks every value. */
export type Flags = Record<string, unknown>;

export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export const withExample = (command: Command, ...examples: string[]): Command =>
  command.addHelpText("before", `Example:\n${examples.map((line) => `  ${line}\n`).join("")}`);

/** Rewords shared flags that mean something else in one command; `null` hides one from its help. */
export function withMeanings(command: Command, meanings: Record<string, string | null>): Command {
  for (const option of command.options) {
    const meaning = meanings[option.long ?? ""];
    if (meaning === null) option.hideHelp();
    else option.description = meaning ?? option.description;
  }
  return command;
}

export const SERVER_FLAG = [
  "--server <name>",
  "which one, where the target is a client's config file, such as .mcp.json",
] as const;

export const withTargetFlags = (command: Command): Command =>
  command
    .optionsGroup("Reaching the target:")
    .option(...SERVER_FLAG)
    .option(
      "-H, --header <line>",
      'send "Name: value", which may hold ${uuid}; repeatable',
      repeated,
    )
    .option(
      "--token-command <command>",
      "a shell command that prints a bearer token; run again before it expires",
    )
    .option("--issuer <url>", "the authorization server that a scenario's OAuth client belongs to")
    .option("--resource <uri>", "what its OAuth tokens are asked for (default: as the server says)")
    .option("--url <url>", "a URL in place of the scenario's")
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
    .option("--args <json>", `its arguments, such as '{"q":"x"}'`)
    .option("--no-progress", "send no progress token")
    .option("--traceparent [share]", "start a W3C trace on each call, or on a share such as 5%")
    .optionsGroup("How much:")
    .option("-c, --clients <n>", "independent clients, each with its own session (default: 10)")
    .option(
      "-R, --rate <n>",
      "calls (a scenario's flows) started per second, however slow the target is (default: each client waits for its last reply)",
    )
    .option("--arrivals <kind>", "even or poisson (default: even)")
    .option("-d, --duration <duration>", "how long to measure (default: 10s)")
    .option("-n, --count <n>", "stop after this many calls, or flows")
    .option(
      "--stage <duration:level>",
      "such as 30s:200: ramp the rate or, without --rate, the clients; repeatable",
      repeated,
    )
    .option("--warmup <duration>", "load that comes first and is not counted")
    .option("--max-in-flight <n>", "calls waiting at once (default: up to 10,000)")
    .option("--seed <n>", "repeat the same random choices")
    .optionsGroup("How clients behave:")
    .option(
      "--as <client>",
      "behave as a named client, with its limits; repeat it to split the clients",
      repeated,
    )
    .option("--session-flows <n>", "a client leaves after this many flows, and a new one comes")
    .option("--abandon <share>", "such as 50%: clients that leave without ending their session")
    .option("--new-connections", "open a connection for each request")
    .option("--cancel <share>", "such as 5%: calls to cancel")
    .option("--cancel-after <duration>", "how long those run first (default: 10ms)")
    .optionsGroup("Scale:")
    .option("--workers <n>", "threads, or auto (default: 1)")
    .optionsGroup("Judging:")
    .option(
      "--assert <threshold>",
      'such as "p99 < 500ms" or "errors < 0.1%"; repeatable',
      repeated,
    );

export const withWatchFlags = (command: Command): Command =>
  command
    .optionsGroup("Watching the server:")
    .option(
      "--server-metrics <url>",
      "read CPU, memory and more from Prometheus text; repeatable",
      repeated,
    )
    .option("--server-metrics-header <line>", "credentials for those URLs; repeatable", repeated)
    .option(
      "--gauge <name>",
      "another of their metrics, such as a pool's use; repeatable",
      repeated,
    )
    .option("--pid <n>", "read a local process and its descendants; repeatable", repeated);

export const withOutputFlags = (command: Command): Command =>
  command
    .optionsGroup("Output:")
    .option("--json", "print the result as JSON, and nothing else, on stdout")
    .option(
      "-o, --output <file>",
      "write it as .json, .html, .md, .xml, .csv or .hlog; repeatable",
      repeated,
    );

export const withLiveFlag = (command: Command): Command =>
  command.option(
    "--live [[host:]port]",
    "serve the report while it runs, on loopback unless a host is given",
  );

/** Flags whose value may be left out: the form of a value, and what stands for none. */
const OPTIONAL_VALUES = new Map([
  ["--live", { form: /^([^/]*:)?\d+$/, bare: "0" }],
  ["--traceparent", { form: /^[\d.]+%?$/, bare: "100%" }],
]);

/** Such a flag must leave the target that follows it alone. */
export function withBareValue(word: string, at: number, words: string[]): string {
  const optional = OPTIONAL_VALUES.get(word);
  return optional && !optional.form.test(words[at + 1] ?? "") ? `${word}=${optional.bare}` : word;
}
