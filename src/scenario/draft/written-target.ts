import { existsSync } from "node:fs";
import { resolve as absolute } from "node:path";
import type { JsonObject } from "../../core/json.ts";
import type { HttpTarget } from "../../http/target.ts";
import type { Target } from "../../mcp/target.ts";
import { isWorthHiding } from "../../secrets/secrets.ts";
import { holdsCredential } from "../../secrets/settings.ts";
import { maskUrl } from "../../secrets/urls.ts";
import { literally, mapStrings } from "../placeholders.ts";
import { nameAt } from "../problems.ts";

/** Gives the placeholder of a new variable, named after this. */
type Variable = (name: string) => string;

/** A target as a scenario writes it, with a variable in place of each secret. */
export function namingSecrets(target: Target): { written: JsonObject; variables: string[] } {
  const variables: string[] = [];
  const variable: Variable = (name) => {
    const words = name.replace(/([a-z])([A-Z])/g, "$1_$2").match(/[A-Za-z]\w*/g) ?? ["value"];
    const wanted = words.join("_").toUpperCase();
    variables.push(variables.includes(wanted) ? `${wanted}_${variables.length + 1}` : wanted);
    return `\${env.${variables.at(-1)}}`;
  };
  return { written: { ...settingsOf(target, variable), protocol: target.protocol }, variables };
}

function settingsOf(target: Target, variable: Variable): JsonObject {
  if (target.kind === "http") return httpSettings(target, variable);
  if (target.kind === "module")
    return { module: target.module, options: asVariables(target.options, variable) };
  const { command, env, cwd } = target;
  const words = commandOf(command, variable, (word) => wasFilledIn(word, target));
  return { command: words, env: asVariables(env, variable), cwd: literally(cwd) };
}

const asVariables = (map: object | undefined, variable: Variable): unknown =>
  Object.keys(map ?? {}).length > 0
    ? mapStrings(map, (_, path) => variable(nameAt(path)))
    : undefined;

const wasFilledIn = (text: string, { filledIn = [] }: Target): boolean =>
  filledIn.some(([name, value]) => isWorthHiding(name, value) && text.includes(value));

const commandOf = (words: string[], variable: Variable, isSecret = (_word: string) => false) =>
  words.map((word, at) => {
    const before = words[at - 1] ?? "";
    const [, flag = "", value = word] = /^(--?[\w-]+=)(.*)/s.exec(word) ?? [];
    const isSafe = !isSecret(value) && !holdsCredential(word, ["command", at], before);
    if (at === 0 || existsSync(value) || isSafe) return literally(word);
    return flag + variable(flag || (/^--[a-z-]+$/.test(before) ? before : `argument_${at}`));
  });

/** What is made anew for each request stays a placeholder. The text around it may be a secret. */
function headersOf({ headers, freshHeaders = [] }: HttpTarget, variable: Variable) {
  const written = Object.keys(headers).map((name) => {
    const { pieces = [""] } = freshHeaders.find((one) => one.name === name) ?? {};
    const texts = pieces.map((piece) =>
      typeof piece === "string"
        ? variable(name)
        : `\${${piece.name}${piece.args.length > 0 ? `(${piece.args.join(", ")})` : ""}}`,
    );
    return [name, texts.join("")];
  });
  return written.length > 0 ? Object.fromEntries(written) : undefined;
}

function httpSettings(target: HttpTarget & Target, variable: Variable): JsonObject {
  const { transport, http2, instanceHeader, resolve, proxy, auth } = target;
  const address = (url: string, name: string) =>
    maskUrl(url) === url && !wasFilledIn(new URL(url).pathname, target) ? url : variable(name);
  const pem = (name: "cacert" | "cert" | "key") =>
    target[name]?.includes("-----BEGIN") ? variable(name) : target[name] && absolute(target[name]);
  return {
    url: address(target.url, "MCP_URL"),
    headers: headersOf(target, variable),
    auth:
      auth?.kind === "command"
        ? {
            command: [...commandOf(auth.command.slice(0, -1), variable), variable("TOKEN_COMMAND")],
          }
        : asVariables(auth && { ...auth, kind: undefined }, variable),
    ...(resolve.length > 0 && {
      resolve: resolve.map(({ host, port, address }) => `${host}:${port}:${address}`),
    }),
    ...{ transport, http2, instanceHeader },
    cookies: target.cookies || undefined,
    insecure: target.insecure || undefined,
    ...{ cacert: pem("cacert"), cert: pem("cert"), key: pem("key") },
    proxy: proxy && address(proxy, "PROXY_URL"),
  };
}
