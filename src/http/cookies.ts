import type { CookieJar } from "tough-cookie";
import type { Secrets } from "../core/secrets.ts";
import type { ResponseHeaders } from "./types.ts";

/** The jar is slow to ask, and cookies expire by the second. */
const CACHED_MS = 1000;

/** One client's cookies for one origin. */
export class Cookies {
  readonly #jar: CookieJar;
  readonly #origin: string;
  readonly #secrets: Secrets;
  readonly #releases = new Map<string, () => void>();
  #cached: { path: string; untilMs: number; header: string } | undefined;

  constructor(jar: CookieJar, origin: string, secrets: Secrets) {
    this.#jar = jar;
    this.#origin = origin;
    this.#secrets = secrets;
  }

  header(path: string): string {
    const nowMs = performance.now();
    if (this.#cached?.path !== path || nowMs > this.#cached.untilMs) {
      const header = this.#jar.getCookieStringSync(this.#origin + path);
      this.#cached = { path, untilMs: nowMs + CACHED_MS, header };
    }
    return this.#cached.header;
  }

  store(path: string, headers: ResponseHeaders): void {
    if (headers.get("set-cookie") === undefined) return;
    this.#cached = undefined;
    for (const [name, value] of headers.entries()) {
      if (name !== "set-cookie") continue;
      const cookie = this.#jar.setCookieSync(value, this.#origin + path, { ignoreError: true });
      if (cookie === undefined) continue;
      this.#releases.get(cookie.key)?.();
      this.#releases.set(cookie.key, this.#secrets.hold(cookie.key, cookie.value));
    }
  }

  close(): void {
    for (const release of this.#releases.values()) release();
    this.#releases.clear();
  }
}
