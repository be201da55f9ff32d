import type { Cookie, CookieJar } from "tough-cookie";
import type { Secrets } from "../secrets/secrets.ts";
import type { ResponseHeaders } from "./handler.ts";

/** The jar is slow to ask, and cookies expire by the second. */
const CACHED_MS = 1000;
/** What RFC 6265 asks a client to keep for one host. Past it, the one set longest ago goes. */
const MAX_COOKIES = 50;

/** One client's cookies for one origin. */
export class Cookies {
  readonly #jar: CookieJar;
  readonly #origin: string;
  readonly #secrets: Secrets;
  readonly #kept = new Map<string, { cookie: Cookie; release(): void }>();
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
      if (cookie !== undefined) this.#keep(cookie);
    }
  }

  close(): void {
    for (const { release } of this.#kept.values()) release();
    this.#kept.clear();
  }

  #keep(cookie: Cookie): void {
    const name = [cookie.domain, cookie.path, cookie.key].join(";");
    this.#kept.get(name)?.release();
    this.#kept.delete(name);
    this.#kept.set(name, { cookie, release: this.#secrets.hold(cookie.key, cookie.value) });
    for (const [oldest, { cookie: old, release }] of this.#kept) {
      if (this.#kept.size <= MAX_COOKIES) return;
      this.#jar.store.removeCookie(old.domain, old.path, old.key, () => {});
      this.#kept.delete(oldest);
      release();
    }
  }
}
