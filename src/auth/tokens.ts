import { isObject, type JsonObject, parseJson } from "../core/json.ts";
import type { Notify } from "../core/notice.ts";
import { backOffMs, unlessAborted } from "../core/waiting.ts";
import type { Secrets } from "../secrets/secrets.ts";

export interface Token {
  value: string;
  /** Undefined where the issuer does not say. */
  lifetimeMs: number | undefined;
}

export type Hide = (secret: string) => void;

/** Gets a token, or throws an error that says why not. It may hide what it learns with `hide`. */
export type FetchToken = (hide: Hide, unwanted: AbortSignal) => Promise<Token>;

/** A job, or a part of one, that sends the token. */
interface TokenUser {
  secrets: Secrets;
  notify: Notify;
  /** Ends the wait for a first token. */
  signal?: AbortSignal | undefined;
}

/** As short as the shortest life that tokens are commonly given. */
const UNKNOWN_LIFE_RENEWAL_MS = 5 * 60e3;
/** The rest of a token's life is left for retries, should its renewal fail. */
const RENEWAL_SHARE = 0.7;
/** Lifetimes are given in whole seconds, so up to one may be gone already. */
const LIFETIME_ROUNDING_MS = 1000;
/** A token that lives for a second must not make us hammer its issuer. */
const MIN_RENEWAL_GAP_MS = 250;
/** A 401 this soon after a renewal is for a request that carried the old token, or a new one would not help. */
const MIN_REFUSED_AGE_MS = 2000;
/** An issuer is not retried as eagerly as a server, so its back-off starts further on. */
const SKIPPED_BACK_OFFS = 2;
/** A timer overflows after 24 days, and would then fire at once. */
const MAX_TIMER_MS = 24 * 3600e3;
/** Each renewal adds up to five secrets, and a server may still echo the tokens of the one before. */
const MAX_HIDDEN = 8;
/** Far more than any server takes in a header. */
export const MAX_TOKEN_CHARS = 64 * 1024;
/** A renewal outlives its last user this long, since the next job may need its new refresh token. */
const UNWANTED_MS = 2000;

/** When a JSON Web Token expires, on the wall clock. Undefined for any other text. */
export function expiryOf(token: string): number | undefined {
  const claims = parseJson(
    Buffer.from(/^[\w-]+\.([\w-]+)\.[\w-]*$/.exec(token)?.[1] ?? "", "base64url").toString(),
  );
  return isObject(claims) && typeof claims.exp === "number" ? claims.exp * 1000 : undefined;
}

/** The token in a token endpoint's answer. */
export function tokenIn({ access_token: value, expires_in: stated }: JsonObject): Token {
  if (typeof value !== "string" || value === "") throw new Error("the answer holds no token");
  if (value.length > MAX_TOKEN_CHARS || !/^[!-~]+$/.test(value))
    throw new Error("the token is not one word of ASCII, of up to 64 KB");
  const statedMs = typeof stated === "object" ? 0 : Number(stated) * 1000;
  const lifetimeMs = statedMs || (expiryOf(value) ?? 0) - Date.now();
  // One that reads as expired, perhaps by a wrong clock, is renewed when the server refuses it.
  return { value, lifetimeMs: lifetimeMs > 0 ? lifetimeMs : undefined };
}

/** How old a token is when it is renewed. */
export const renewalDelayMs = (lifetimeMs: number | undefined): number =>
  lifetimeMs === undefined
    ? UNKNOWN_LIFE_RENEWAL_MS
    : Math.max(MIN_RENEWAL_GAP_MS, RENEWAL_SHARE * (lifetimeMs - LIFETIME_ROUNDING_MS));

/** One credential's current token, renewed in the background so that no call waits for it. */
export class TokenSource {
  header = "";
  #expiresMs: number | undefined;
  readonly #fetch: FetchToken;
  readonly #users = new Map<TokenUser, { uses: number; releases: (() => void)[] }>();
  /** The latest tokens, which a server may still echo. */
  #hidden: string[] = [];
  #issuedMs = -Infinity;
  #renewAtMs = 0;
  #renewing: Promise<void> | undefined;
  #unwanted = new AbortController();
  #timer: NodeJS.Timeout | undefined;
  #failures = 0;
  /** When the token last changed, and the change before that. */
  #changedMs = { latest: -Infinity, earlier: -Infinity };
  #lostOtherwiseMs = -Infinity;
  #blamed = "";

  constructor(fetch: FetchToken) {
    this.#fetch = fetch;
  }

  /** Resolves once there is a token, and keeps it fresh until the returned function is called. */
  async use(user: TokenUser): Promise<() => void> {
    const state = this.#users.get(user) ?? {
      uses: 0,
      releases: this.#hidden.map((one) => user.secrets.hold("token", one)),
    };
    this.#users.set(user, state);
    state.uses++;
    const leave = () => {
      if (--state.uses === 0) this.#users.delete(user);
      if (this.#users.size > 0) return;
      clearTimeout(this.#timer);
      this.#abandonSoon(this.#unwanted);
    };
    try {
      if (performance.now() >= this.#renewAtMs) {
        await unlessAborted(user.signal, this.#renew());
        user.signal?.throwIfAborted();
      }
    } catch (error) {
      leave();
      throw error;
    }
    this.#schedule(this.#renewAtMs - performance.now());
    return leave;
  }

  /** A token for another thread, which is done with `stale`. However many ask, it is renewed once. */
  async lend(stale: string, borrowerGone?: Promise<unknown>): Promise<Token> {
    if (this.header === stale || performance.now() >= this.#renewAtMs) {
      const [renewing, unwanted] = [this.#renew(), this.#unwanted];
      void borrowerGone?.then(() => this.#abandonSoon(unwanted));
      await renewing;
    }
    return {
      value: this.header.slice("Bearer ".length),
      lifetimeMs: this.#expiresMs && this.#expiresMs - performance.now(),
    };
  }

  /** The server answered 401, so the token may have ended sooner than we were told. */
  noteRefusal(): void {
    if (performance.now() - this.#issuedMs > MIN_REFUSED_AGE_MS && this.#failures === 0)
      this.#renewInBackground();
  }

  /**
   * A renewal is blamed, once, for a session that never worked with the new token. Where sessions
   * are being lost anyway, one of them is bound to be.
   */
  noteLostSession(lastServedMs: number): void {
    const { latest, earlier } = this.#changedMs;
    if (lastServedMs >= latest) this.#lostOtherwiseMs = performance.now();
    if (this.#lostOtherwiseMs > earlier || this.#blamed === this.header) return;
    this.#blamed = this.header;
    this.#tell("lost-at-renewal");
  }

  #renew(): Promise<void> {
    if (this.#renewing !== undefined) return this.#renewing;
    const askedMs = performance.now();
    this.#unwanted = new AbortController();
    this.#renewing = this.#fetch((secret) => this.#hide(secret), this.#unwanted.signal)
      .then(({ value, lifetimeMs }) => {
        this.#hide(value);
        const header = `Bearer ${value}`;
        if (header !== this.header)
          this.#changedMs = { latest: performance.now(), earlier: this.#changedMs.latest };
        this.header = header;
        this.#issuedMs = askedMs;
        this.#failures = 0;
        this.#renewAtMs = askedMs + renewalDelayMs(lifetimeMs);
        this.#expiresMs = lifetimeMs && askedMs + lifetimeMs;
      })
      .finally(() => {
        this.#renewing = undefined;
      });
    return this.#renewing;
  }

  #abandonSoon(renewal: AbortController): void {
    setTimeout(() => this.#users.size === 0 && renewal.abort(), UNWANTED_MS).unref();
  }

  #renewInBackground(): void {
    if (this.#renewing !== undefined) return;
    const before = this.header;
    this.#renew().then(
      () => {
        if (this.header !== before) this.#tell("token-renewed");
        this.#schedule(this.#renewAtMs - performance.now());
      },
      (error: Error) => {
        this.#tell("token-failure", error.message);
        this.#schedule(backOffMs(SKIPPED_BACK_OFFS + this.#failures++));
      },
    );
  }

  #schedule(waitMs: number): void {
    clearTimeout(this.#timer);
    if (this.#users.size > 0)
      this.#timer = setTimeout(
        () => this.#renewInBackground(),
        Math.max(1, Math.min(waitMs, MAX_TIMER_MS)),
      ).unref();
  }

  #tell(...notice: Parameters<Notify>): void {
    for (const notify of new Set([...this.#users.keys()].map((user) => user.notify)))
      notify(...notice);
  }

  #hide(secret: string): void {
    this.#hidden = [...this.#hidden, secret].slice(-MAX_HIDDEN);
    for (const [{ secrets }, { releases }] of this.#users) {
      releases.push(secrets.hold("token", secret));
      if (releases.length > MAX_HIDDEN) releases.shift()?.();
    }
  }
}
