import type { Auth, HttpTarget } from "../http/target.ts";
import { maskCommand } from "../secrets/arguments.ts";
import { CREDENTIAL_NAME, Secrets } from "../secrets/secrets.ts";
import { secretsInUrl } from "../secrets/urls.ts";
import type { HttpTransportName } from "../transport/all.ts";
import type { ModuleTarget } from "../transport/custom.ts";
import type { StdioTarget } from "../transport/stdio.ts";

/** A server, and what the user has already said about how to speak to it. Plain data. */
export type Target = (HttpTarget | StdioTarget | ModuleTarget) & {
  transport?: HttpTransportName | undefined;
  protocol?: string | undefined;
  /** What its placeholders were filled with, by name. */
  hidden?: [string, string][] | undefined;
  /** Where it reads a data file: the target as each client has it, in turn. */
  perClient?: Target[] | undefined;
};

/** These describe the machine, and hiding them would blank out the paths in an error. */
const PUBLIC_VARIABLE =
  /^(_|(OLD)?PWD|INIT_CWD|HOME|PATH|SHELL|USER|LOGNAME|HOSTNAME|LANG|LC_\w+|TERM|TMPDIR|NODE|npm_(?!.*(auth|token|pass))\w+)$/i;
/** Their values say what kind of message it is, and a server's complaint about one must be legible. */
const PUBLIC_HEADER = /^(accept(-encoding)?|content-type)$/i;

/** Adds a target's secrets, and those in another URL, to `secrets`. */
export function secretsOf(target: Target, otherUrl?: string, secrets = new Secrets()): Secrets {
  const variants = target.perClient ?? [target];
  const found = [
    ...(otherUrl ? secretsInUrl(new URL(otherUrl)) : []),
    ...(target.kind === "stdio" ? variablesOf(process.env) : []),
    ...variants.flatMap((one) =>
      one.kind === "http"
        ? httpSecrets(one)
        : one.kind === "stdio"
          ? stdioSecrets(one)
          : textsIn(one.options),
    ),
    // A variable that names the host is no secret, and hiding it would garble every network error.
    ...variants.flatMap(
      (one) =>
        one.hidden?.filter(
          ([, value]) => !(one.kind === "http" && new URL(one.url).origin.includes(value)),
        ) ?? [],
    ),
  ];
  for (const [name, value] of found) {
    secrets.hold(name, value);
    // A server that echoes `Bearer abc` or `a=1; b=2` may echo only a part.
    const parts = value.split(/[\s;,"']+/).filter((part) => !/^(bearer|basic|token)$/i.test(part));
    for (const part of parts) {
      secrets.hold(name, part);
      secrets.hold(name, part.slice(part.indexOf("=") + 1));
      if (URL.canParse(part))
        for (const inner of secretsInUrl(new URL(part))) secrets.hold(...inner);
    }
  }
  return secrets;
}

function httpSecrets({ url, proxy, headers, auth }: HttpTarget): [string, string][] {
  const given = Object.entries(headers).filter(([name]) => !PUBLIC_HEADER.test(name));
  const logins = given.flatMap(([name, value]) => {
    const encoded = /^basic (\S+)$/i.exec(value)?.[1] ?? "";
    const login = Buffer.from(encoded, "base64").toString();
    return [[name, login.slice(login.indexOf(":") + 1)]] satisfies [string, string][];
  });
  const urls = proxy === undefined ? [url] : [url, proxy];
  return [
    ...given,
    ...logins,
    ...authSecrets(auth),
    ...urls.flatMap((address) => secretsInUrl(new URL(address))),
  ];
}

function authSecrets(auth: Auth | undefined): [string, string][] {
  if (auth === undefined) return [];
  if ("command" in auth) {
    // It inherits our environment, and its complaints are quoted.
    const inherited = variablesOf(process.env).filter(([name]) => CREDENTIAL_NAME.test(name));
    return [...argumentsOf(auth.command), ...inherited];
  }
  const { clientId, clientSecret = "", refreshToken = "" } = auth;
  return [
    clientSecret,
    refreshToken,
    Buffer.from(`${clientId}:${clientSecret}`).toString("base64"),
  ].map((value) => ["secret", value]);
}

const stdioSecrets = ({ command, env = {} }: StdioTarget): [string, string][] => [
  ...argumentsOf(command),
  ...variablesOf(env),
];

/** Each argument that a result would mask, named by its flag. */
function argumentsOf(command: string[]): [string, string][] {
  const shown = maskCommand(command);
  return command.flatMap((arg, at): [string, string][] => {
    const [, flag = command[at - 1] ?? "", value = arg] =
      /^(--?[a-z-]+)(?:=|$)(.*)/s.exec(arg) ?? [];
    return arg === shown[at] ? [] : [[flag, value]];
  });
}

/** A child inherits our environment, so it can echo any of it. */
const variablesOf = (env: NodeJS.ProcessEnv): [string, string][] =>
  textsIn(env).filter(([name]) => !PUBLIC_VARIABLE.test(name));

const textsIn = (map: object): [string, string][] =>
  Object.entries(map).flatMap(([name, value]): [string, string][] =>
    typeof value === "string" ? [[name, value]] : textsIn(Object(value ?? {})),
  );
