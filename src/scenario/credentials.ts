// How to tell a credential that a user wrote into a scenario from an ordinary value.
import { CREDENTIAL_NAME, isPlain, isTokenLike, MASK } from "../secrets/secrets.ts";
import { secretsInUrl } from "../secrets/urls.ts";
import { mapLeaves } from "./placeholders.ts";
import { nameAt, type Path } from "./problems.ts";

/** Stands for a placeholder, so that the text around it keeps its shape. */
const GAP = "\uE000";
const withGaps = (text: string): string => text.replace(/\$\{[^{}]*\}/g, GAP);
const writtenIn = (text: string): string =>
  text.replaceAll(GAP, "").replace(/^(Bearer|Basic) */i, "");

const ORDINARY_WORD = /author(?!i[sz])|key(word|board)|(de|as)sign|signal|pass(enger|age)/gi;
/** Such as `--token-file` and `AUTH_MODE`, which are about a credential and do not hold it. */
const ABOUT_ONE = /(file|path|dir|ur[il]|mode|type|method|name|timeout|ttl|size|limit|count)$/i;
/** Under any other name, such as `MAX_TOKENS`, a number or a short word is a setting. */
const IS_ONE = /secret|passw|(token|key|pass|phrase|pwd|cookie|authorization|bearer)[\W\d_]*$/i;

function isCredential(name: string, text: string): boolean {
  const value = writtenIn(text);
  const isNamedSo = /bearer/i.test(name) || CREDENTIAL_NAME.test(name.replace(ORDINARY_WORD, ""));
  if (!isNamedSo || ABOUT_ONE.test(name) || /^(true|false|)$/i.test(value)) return false;
  return IS_ONE.test(name) || !(isPlain(value) || /^[\d.]{1,10}[a-z]{0,2}$/.test(value));
}

/** A tool's arguments and a file's columns have names such as `issueKey`, so these must be plainer. */
export const namesCredential = (name: string): boolean =>
  /(api|access|private).?key|token(?!s|i[sz])|secret|passw|pwd|credential|authorization/i.test(
    name,
  ) && !ABOUT_ONE.test(name);

/** The credentials written into one value among a tool's arguments. */
export function credentialsInArgument(given: string, path: Path): string[] {
  const text = withGaps(given);
  const name = nameAt(path);
  const isWhole = (namesCredential(name) || isTokenLike(text)) && isCredential(name, text);
  return isWhole && !text.includes(GAP) ? [writtenIn(text)] : credentialsInText(text);
}

/** A copy of a tool's arguments without the credentials written into them. */
export const maskArguments = (args: unknown): unknown =>
  mapLeaves(args, (leaf, path) =>
    credentialsInArgument(String(leaf), path).reduce(
      (text, credential) => String(text).replaceAll(credential, MASK),
      leaf,
    ),
  );

/**
 * Whether a target's setting has a credential written into it, not counting what placeholders bring.
 * `before` is the item before it in a list.
 */
export function holdsCredential(given: string, path: Path, before = ""): boolean {
  const text = withGaps(given);
  const name = nameAt(path) || "url";
  const isFreeText = path.some((key) => key === "headers" || key === "command" || key === "env");
  if (credentialsInText(text).length > 0) return true;
  if (name === "command" && hasCredentialAfterFlag(before, text)) return true;
  const value = name === "command" ? text.replace(/^[\w-]+=(?!=|$)/, "") : text;
  const isAddress = !isFreeText && /(url|proxy|serverMetrics)$/i.test(name);
  if (isAddress || /^https?:/i.test(value)) return hasSecretInAddress(value);
  return isCredential(name, value) || (isFreeText && isOpaque(writtenIn(value)));
}

/** A path, a phrase, a flag, a file, a version, or words joined by dashes. */
const READABLE = /[/\\\s]|^-|\.[a-z]{1,4}$|[@=]\d+\.\d|^[a-z]{1,14}(-[a-z]{1,14})+$/;
const isOpaque = (value: string): boolean => isTokenLike(value) && !READABLE.test(value);

/** With placeholders in it, the part before the path may not parse. */
function hasSecretInAddress(text: string): boolean {
  const tail = text.replace(/^(\w+:\/\/)?[^/?]*/, "").replaceAll(GAP, "");
  return secretsInUrl(new URL(`http://host${tail}`)).some(([, value]) => value !== "");
}

const credentialsInText = (text: string): string[] =>
  [...logins(text), ...namedValues(text)].map(writtenIn).filter(Boolean);

/** The password in a URL of any scheme, or a token in place of the user. */
function logins(text: string): string[] {
  // A password may hold a slash, but digits and a slash are a port and a path.
  const found = text.matchAll(/(https?)?:\/\/([^\s/:@]*)(?::(?![\d\uE000]+\/)(\S{0,256}?))?@/gi);
  return [...found].map(
    ([, http, user = "", password]) => password || (http || isTokenLike(user) ? user : ""),
  );
}

/** As in `?api_key=x`, `--token=x` and `Password=x;`. */
const namedValues = (text: string): string[] =>
  [...text.matchAll(/(?<![\w.-])([\w.-]+)=(?=["']?((?:Bearer |Basic )?[^\s&;"']{0,4096}))/g)].map(
    ([, name = "", value = ""]) => (isCredential(name, value) ? value : ""),
  );

/** As in `--api-key x`, `-u bob:x` and `-H "Authorization: x"`, in one argument or in two. */
function hasCredentialAfterFlag(before: string, text: string): boolean {
  const words = [before, ...text.replace(/["']|\b(Bearer|Basic) /gi, "").split(/\s+/)];
  return words.slice(1).some((word, at) => {
    const flag = words[at] ?? "";
    const [, name = "", value = ""] = /^([^:]*):(?!\/\/)(.*)$/.exec(word) ?? [];
    if (/^(-u|--(proxy-)?user)$/i.test(flag) || /^(-u|--(proxy-)?user=)/.test(name))
      return writtenIn(value) !== "";
    if (/^(-H|--header)$/.test(flag)) return isCredential(name, value);
    const isNamed = /^-[\w-]+$/.test(flag) || (at > 0 && /^[\w=-]+:$/.test(flag));
    return isNamed && !word.startsWith("--") && isCredential(flag, word);
  });
}
