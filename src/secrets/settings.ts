// For outputs that must run, and so cannot mask: does a setting have a credential written into it?
import { isCredentialSetting, isTokenLike } from "./credentials.ts";
import { isSecretWhenGiven } from "./headers.ts";
import { credentialsInText, GAP, withGaps, withoutScheme } from "./in-text.ts";
import { isWorthHiding } from "./secrets.ts";
import { secretsInUrl } from "./urls.ts";

const writtenIn = (gapped: string): string => withoutScheme(gapped.replaceAll(GAP, ""));
const isNamedSo = (name: string, gapped: string) => isCredentialSetting(name, writtenIn(gapped));

/**
 * What placeholders bring does not count. `path` leads to the setting inside a target, and `before`
 * is the item before it in a list.
 */
export function holdsCredential(given: string, path: PropertyKey[], before = ""): boolean {
  if (credentialsInText(given).length > 0) return true;
  const text = withGaps(given);
  const name = path.findLast((key) => typeof key === "string") ?? "url";
  if (path.includes("headers"))
    return isNamedSo(name, text) || (isSecretWhenGiven(name) && hasHiddenPart(name, text));
  if (name === "command" && hasCredentialAfterFlag(before, text)) return true;
  const isFreeText = path.includes("command") || path.includes("env");
  const value = name === "command" ? text.replace(/^[\w-]+=(?!=|$)/, "") : text;
  const isAddress = !isFreeText && /(url|proxy|serverMetrics)$/i.test(name);
  if (isAddress || /^https?:/i.test(value)) return hasSecretInAddress(value);
  return isNamedSo(name, value) || (isFreeText && isOpaque(writtenIn(value)));
}

/** Beside a placeholder, a prefix such as `team-` is none. */
const hasHiddenPart = (name: string, text: string): boolean =>
  text.includes(GAP) ? isOpaque(writtenIn(text)) : isWorthHiding(name, text);

/** A path, a phrase, a flag, a file, a version, or words joined by dashes. */
const READABLE = /[/\\\s]|^-|\.[a-z]{1,4}$|[@=]\d+\.\d|^[a-z]{1,14}(-[a-z]{1,14})+$/;
/** Base64 has slashes too, but a path seldom has a long stretch of capitals, small letters and digits. */
const RANDOM_STRETCH = /^[a-z\d][a-z\d+/=]{19,}$|[a-z\d]{12,}/gi;
const isMixed = (stretch: string) => [/[A-Z]/, /[a-z]/, /\d/].every((kind) => kind.test(stretch));

const isOpaque = (value: string): boolean =>
  (isTokenLike(value) && !READABLE.test(value)) ||
  (value.match(RANDOM_STRETCH) ?? []).some(isMixed);

/** With placeholders in it, the part before the path may not parse. */
function hasSecretInAddress(text: string): boolean {
  const tail = text.replace(/^(\w+:\/\/)?[^/?]*/, "").replaceAll(GAP, "");
  return secretsInUrl(new URL(`http://host${tail}`)).some(([, value]) => value !== "");
}

/** As in `--api-key x`, `-u bob:x` and `-H "Authorization: x"`, in one argument or in two. */
function hasCredentialAfterFlag(before: string, text: string): boolean {
  const words = [before, ...text.replace(/["']|\b(Bearer|Basic) /gi, "").split(/\s+/)];
  return words.slice(1).some((word, at) => {
    const flag = words[at] ?? "";
    const [, name = "", value = ""] = /^([^:]*):(?!\/\/)(.*)$/.exec(word) ?? [];
    if (/^(-u|--(proxy-)?user)$/i.test(flag) || /^(-u|--(proxy-)?user=)/.test(name))
      return writtenIn(value) !== "";
    if (/^(-H|--header)$/.test(flag)) return isNamedSo(name, value);
    const isNamed = /^-[\w-]+$/.test(flag) || (at > 0 && /^[\w=-]+:$/.test(flag));
    return isNamed && !word.startsWith("--") && isNamedSo(flag, word);
  });
}
