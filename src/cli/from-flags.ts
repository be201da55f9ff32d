// From flags to the keys of a scenario, and back for error messages.
import { StartError } from "../core/start-error.ts";
import type { Flags } from "./flags.ts";
import { JSON_QUOTING_HINT, refuseProgram } from "./mistakes.ts";

/** The flags that were given, out of these. */
export function given(flags: Flags, names: string[]): Flags {
  return Object.fromEntries(
    names.filter((name) => flags[name] !== undefined).map((name) => [name, flags[name]]),
  );
}

const SHELL = process.platform === "win32" ? ["cmd", "/c"] : ["sh", "-c"];

const OAUTH_KEYS = ["issuer", "resource"];

export function targetFrom(
  url: string | undefined,
  command: string[] | undefined,
  flags: Flags,
): Flags {
  if (url !== undefined) refuseProgram(url);
  const lines = flags.header as string[] | undefined;
  const auth = {
    ...(typeof flags.tokenCommand === "string" && { command: [...SHELL, flags.tokenCommand] }),
    ...given(flags, OAUTH_KEYS),
  };
  return {
    ...given({ url: url ?? flags.url, command, headers: lines && headersFrom(lines) }, [
      "url",
      "command",
      "headers",
    ]),
    ...(Object.keys(auth).length > 0 && { auth }),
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
    throw new StartError(`${flag} is not JSON${where ? ` ${where}` : ""}. ${JSON_QUOTING_HINT}`);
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
  "traceparent",
  "as",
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
export function flagAt([section, key, inner]: PropertyKey[]): string {
  if (key === "auth" && OAUTH_KEYS.includes(String(inner))) return `--${String(inner)}`;
  const name = String(
    (section === "target" || section === "load" || section === "watch") && key !== undefined
      ? key
      : section,
  );
  return FLAG_NAMES[name] ?? `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}
