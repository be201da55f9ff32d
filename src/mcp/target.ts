import { Secrets } from "../core/secrets.ts";
import { secretsInUrl } from "../core/urls.ts";
import type { HttpTarget } from "../http/types.ts";
import type { StdioTarget } from "../transport/stdio.ts";

/** A server, and what the user has already said about how to speak to it. Plain data. */
export type Target = (HttpTarget | StdioTarget) & {
  transport?: "streamable-http" | "legacy-sse" | undefined;
  protocol?: string | undefined;
};

/** These describe the machine, and hiding them would blank out the paths in an error. */
const PUBLIC_VARIABLE =
  /^(_|(OLD)?PWD|INIT_CWD|HOME|PATH|SHELL|USER|LOGNAME|HOSTNAME|LANG|LC_\w+|TERM|TMPDIR|NODE|npm_(?!.*(auth|token|pass))\w+)$/i;
/** Their values say what kind of message it is, and a server's complaint about one must be legible. */
const PUBLIC_HEADER = /^(accept(-encoding)?|content-type)$/i;

export function secretsOf(target: Target, otherUrl?: string): Secrets {
  const secrets = new Secrets();
  if (otherUrl) for (const inner of secretsInUrl(new URL(otherUrl))) secrets.hold(...inner);
  for (const [name, value] of "url" in target ? httpSecrets(target) : stdioSecrets(target)) {
    secrets.hold(name, value);
    // A server that echoes `Bearer abc` or `a=1; b=2` may echo only a part.
    const parts = value.split(/[\s;,]+/).filter((part) => !/^(bearer|basic|token)$/i.test(part));
    for (const part of parts) {
      secrets.hold(name, part);
      secrets.hold(name, part.slice(part.indexOf("=") + 1));
      if (URL.canParse(part))
        for (const inner of secretsInUrl(new URL(part))) secrets.hold(...inner);
    }
  }
  return secrets;
}

function httpSecrets({ url, proxy, headers }: HttpTarget): [string, string][] {
  const given = Object.entries(headers).filter(([name]) => !PUBLIC_HEADER.test(name));
  const logins = given.flatMap(([name, value]) => {
    const encoded = /^basic (\S+)$/i.exec(value)?.[1] ?? "";
    const login = Buffer.from(encoded, "base64").toString();
    return [[name, login.slice(login.indexOf(":") + 1)]] satisfies [string, string][];
  });
  const urls = proxy === undefined ? [url] : [url, proxy];
  return [...given, ...logins, ...urls.flatMap((address) => secretsInUrl(new URL(address)))];
}

/** The child inherits our environment, so it can echo any of it. */
function stdioSecrets({ command, env }: StdioTarget): [string, string][] {
  const args = command.slice(1).flatMap((arg, index): [string, string][] => {
    const [, flag = command[index] ?? "", value = arg] =
      /^(--?[a-z-]+)(?:=|$)(.*)/s.exec(arg) ?? [];
    return [[flag, value]];
  });
  const variables = Object.entries({ ...process.env, ...env }).filter(
    ([name]) => !PUBLIC_VARIABLE.test(name),
  );
  return [...args, ...variables.map(([name, value = ""]): [string, string] => [name, value])];
}
