// Where logins are kept. Every command asks, so this file loads nothing heavy.
import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { canonicalUrl, withoutSlash } from "./addresses.ts";

/** 128 bits, so that nobody can make up a URL that finds another's login. */
const NAME_CHARS = 32;

function configFolder(): string {
  const { XDG_CONFIG_HOME, APPDATA } = process.env;
  const named = [XDG_CONFIG_HOME, process.platform === "win32" ? APPDATA : undefined];
  return named.find((folder) => folder && isAbsolute(folder)) ?? join(homedir(), ".config");
}

/** A login is for one scheme, host, port and path. */
export const loginServer = (url: string): string => withoutSlash(canonicalUrl(new URL(url)));

/** A folder each, so that the draft that a crash may leave is forgotten with the login. */
export const loginFolder = (url: string): string =>
  join(configFolder(), "mcp-soak", "logins", hash("sha256", loginServer(url)).slice(0, NAME_CHARS));

export const loginFile = (url: string): string => join(loginFolder(url), "login.json");

export function hasLogin(url: string): boolean {
  try {
    return existsSync(loginFile(url));
  } catch {
    // A container's user may have no home.
    return false;
  }
}
