import { chmod, mkdir, readFile, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { z } from "zod";
import { parseJson, valueAt } from "../core/json.ts";
import { StartError } from "../core/start-error.ts";
import { pause } from "../core/waiting.ts";
import { replaceFile } from "../io/replace-file.ts";
import { loginFile, loginFolder, loginServer } from "./login-folder.ts";

export const LOGIN_VERSION = 1;
const OWNER_ONLY = { file: 0o600, folder: 0o700 };
/** A lock that has not been touched for this long was left by a crash. No busy process is so late. */
const STALE_LOCK_MS = 10_000;
/** Longer than a holder can wait for its issuer. */
const LOCK_WAIT_MS = 45_000;
/** Drawn at random, so that those who wait do not break a stale lock together. */
const MAX_LOCK_POLL_MS = 100;

const instantMs = z.number();

const loginSchema = z.object({
  version: z.literal(LOGIN_VERSION),
  server: z.string(),
  loggedInAt: instantMs,
  /** Renewals go here, whatever the server says later. */
  issuer: z.object({
    issuer: z.url(),
    token_endpoint: z.url({ protocol: /^https?$/ }),
    token_endpoint_auth_methods_supported: z.array(z.string()).exactOptional(),
  }),
  client: z.object({
    clientId: z.string(),
    clientSecret: z.string().optional(),
    redirectUri: z.string().optional(),
    /** By the user, who should not have to give it again. */
    isGiven: z.boolean(),
  }),
  resource: z.string(),
  scopes: z.array(z.string()),
  /** The names of credentials that were given to `login` too, as a gateway may need. */
  usedBeside: z.array(z.string()),
  accessToken: z.string().regex(/^[!-~]+$/),
  issuedAt: instantMs,
  expiresAt: instantMs.optional(),
  refreshToken: z.string().optional(),
});

export type SavedLogin = z.infer<typeof loginSchema>;

/** Undefined if there is none. It needs no lock, as the file is only ever replaced whole. */
export async function readLogin(url: string): Promise<SavedLogin | undefined> {
  const file = loginFile(url);
  const unusable = (why: string) =>
    new StartError(`The login in ${file} ${why}. Run \`mcp-soak login\` or \`logout\` on its URL.`);
  const bytes = await readFile(file).catch(({ code }: NodeJS.ErrnoException) => {
    if (code !== "ENOENT") throw unusable(`cannot be read (${code})`);
  });
  if (!bytes) return undefined;
  const json = parseJson(new TextDecoder().decode(bytes));
  if (Number(valueAt(json, ["version"])) > LOGIN_VERSION)
    throw unusable("was saved by a newer mcp-soak");
  const { data } = loginSchema.safeParse(json);
  if (data === undefined) throw unusable("is damaged");
  if (data.server !== loginServer(url)) throw unusable("belongs to another server");
  return data;
}

export const loginEnded = (why: string) => new Error(`${why}. Run \`mcp-soak login\` again`);

export async function requireLogin(url: string): Promise<SavedLogin> {
  const login = await readLogin(url);
  if (login === undefined) throw loginEnded("you have logged out");
  return login;
}

/** Only while the login is locked. */
export async function writeLogin(login: SavedLogin): Promise<void> {
  await makeOwnFolder(loginFolder(login.server));
  const text = `${JSON.stringify(login, null, 2)}\n`;
  await replaceFile(loginFile(login.server), text, OWNER_ONLY.file);
}

export const removeLogin = (url: string): Promise<void> =>
  rm(loginFolder(url), { recursive: true, force: true });

/** Runs a job while no other process changes this login. The signal ends only the wait for that. */
export async function whileLocked<T>(
  url: string,
  signal: AbortSignal,
  job: () => Promise<T>,
): Promise<T> {
  const { lock } = await import("proper-lockfile");
  const folder = loginFolder(url);
  await makeOwnFolder(dirname(folder));
  // A holder that has lost its lock must still save the token that it was given.
  const options = { realpath: false, stale: STALE_LOCK_MS, onCompromised() {} };
  const endMs = performance.now() + LOCK_WAIT_MS;
  while (performance.now() < endMs) {
    const unlock = await lock(folder, options).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== "ELOCKED") throw error;
    });
    if (unlock) return job().finally(() => unlock().catch(() => {}));
    await pause(Math.random() * MAX_LOCK_POLL_MS, signal);
    signal.throwIfAborted();
  }
  throw new Error("another command keeps the login locked");
}

async function makeOwnFolder(folder: string): Promise<void> {
  await mkdir(folder, { recursive: true, mode: OWNER_ONLY.folder });
  await chmod(folder, OWNER_ONLY.folder);
}
