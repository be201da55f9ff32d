import type { Auth, HttpTarget } from "../http/target.ts";
import { secretsInCommand, secretsInEnvironment } from "../secrets/commands.ts";
import { mayNameCredential, type Named } from "../secrets/credentials.ts";
import { secretsInHeaders } from "../secrets/headers.ts";
import { mapNamed } from "../secrets/in-json.ts";
import { credentialsInText } from "../secrets/in-text.ts";
import { Secrets } from "../secrets/secrets.ts";
import { secretsInUrl } from "../secrets/urls.ts";
import type { HttpTransportName } from "../transport/all.ts";
import type { ModuleTarget } from "../transport/custom.ts";
import type { StdioTarget } from "../transport/stdio.ts";

/** A server, and what the user has already said about how to speak to it. Plain data. */
export type Target = (HttpTarget | StdioTarget | ModuleTarget) & {
  transport?: HttpTransportName | undefined;
  protocol?: string | undefined;
  /** What its placeholders were filled with, by name. */
  filledIn?: Named[] | undefined;
  /** Where it reads a data file: the target as each client has it, in turn. */
  perClient?: Target[] | undefined;
};

/** Adds a target's secrets, and those in another URL, to `secrets`. */
export function secretsOf(target: Target, otherUrl?: string, secrets = new Secrets()): Secrets {
  const found = [
    ...secretsInUrls(otherUrl),
    ...inheritedSecrets(target),
    ...(target.perClient ?? [target]).flatMap((one) => [...givenSecrets(one), ...filledIn(one)]),
  ];
  for (const [name, value] of found) secrets.holdWithParts(name, value);
  return secrets;
}

const secretsInUrls = (...urls: (string | undefined)[]): Named[] =>
  urls.flatMap((url) => (url ? secretsInUrl(new URL(url)) : []));

/** A child inherits our environment. Of a token command only the complaints are quoted. */
function inheritedSecrets(target: Target): Named[] {
  if (target.kind === "stdio") return secretsInEnvironment(process.env);
  if (target.kind !== "http" || target.auth?.kind !== "command") return [];
  return secretsInEnvironment(process.env).flatMap(([name, value]): Named[] =>
    mayNameCredential(name) ? [[name, value]] : credentialsInText(value).map((one) => [name, one]),
  );
}

/** A variable that names the host is no secret, and hiding it would garble every network error. */
function filledIn(target: Target): Named[] {
  const origin = target.kind === "http" ? new URL(target.url).origin : "";
  return target.filledIn?.filter(([, value]) => !origin.includes(value)) ?? [];
}

function givenSecrets(target: Target): Named[] {
  switch (target.kind) {
    case "http":
      return [
        ...secretsInHeaders(target.headers),
        ...(target.freshHeaders ?? []).flatMap(({ name, pieces }) =>
          pieces.flatMap((piece): Named[] => (typeof piece === "string" ? [[name, piece]] : [])),
        ),
        ...secretsInUrls(target.url, target.proxy),
        ...authSecrets(target.auth),
      ];
    case "stdio":
      return [...secretsInCommand(target.command), ...secretsInEnvironment(target.env ?? {})];
    case "module": {
      const options: Named[] = [];
      mapNamed(
        target.options,
        "",
        (leaf, name) => typeof leaf === "string" && options.push([name, leaf]),
      );
      return options;
    }
  }
}

function authSecrets(auth: Auth | undefined): Named[] {
  if (auth === undefined || auth.kind === "login") return [];
  if (auth.kind === "command") return secretsInCommand(auth.command);
  const { clientId, clientSecret = "", refreshToken = "" } = auth;
  const login = Buffer.from(`${clientId}:${clientSecret}`).toString("base64");
  return [
    ...[clientSecret, refreshToken, login].map((value): Named => ["secret", value]),
    ...secretsInUrls(auth.tokenUrl),
  ];
}
