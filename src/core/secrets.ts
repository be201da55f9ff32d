import type { Failure } from "./failure.ts";
import { printable, shorten } from "./text.ts";

export const MASK = "***";

export const CREDENTIAL_NAME = /auth|token|key|secret|pass|pwd|cookie|session|credential|sig/i;
const EXCERPT_LENGTH = 300;
/** Enough to hold an excerpt and the whole of any secret that starts inside it. */
const SCANNED_LENGTH = 64 * 1024;

/** Values that must reach no output, and the one way to quote text that might echo them. */
export class Secrets {
  /** Counted, since two clients can hold the same value. */
  readonly #holders = new Map<string, number>();

  /**
   * Hides a value until the returned function is called. A value too short or too plain to tell
   * from ordinary text is left alone, unless its name says that it is a credential.
   */
  hold(name: string, value: string): () => void {
    const isPlain = value.length < 8 && /^([A-Za-z]?[a-z]*|[\d.]*)$/.test(value);
    if (value.length < 4 || (isPlain && !CREDENTIAL_NAME.test(name))) return () => {};
    this.#holders.set(value, (this.#holders.get(value) ?? 0) + 1);
    return () => {
      const left = (this.#holders.get(value) ?? 1) - 1;
      if (left > 0) this.#holders.set(value, left);
      else this.#holders.delete(value);
    };
  }

  scrub(text: string): string {
    const found = [...this.#holders.keys()].flatMap(spellings).filter((one) => text.includes(one));
    if (found.length === 0) return text;
    found.sort((a, b) => b.length - a.length);
    return text.replace(new RegExp(found.map(pattern).join("|"), "g"), MASK);
  }

  /** Foreign text as one short line. Cutting comes last, or half a secret would slip through. */
  excerpt(text: string, length = EXCERPT_LENGTH): string {
    return shorten(printable(this.scrub(text.slice(0, SCANNED_LENGTH))).trim(), length);
  }

  describe({ reason, detail }: Failure): string {
    const quoted = this.excerpt(detail ?? "");
    return quoted === "" ? reason : `${reason}: ${quoted}`;
  }
}

/** A server may echo a value inside JSON, a URL or a page. */
function spellings(value: string): string[] {
  if (/^[\w.-]+$/.test(value)) return [value];
  const inJson = JSON.stringify(value).slice(1, -1);
  const inForm = new URLSearchParams({ v: value }).toString().slice(2);
  const inHtml = value.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const inUrl = encodeURIComponent(Buffer.from(value).toString());
  return [value, inJson, inJson.replaceAll("/", "\\/"), inForm, inUrl, inHtml];
}

/** A short value is hidden only as a whole word, so that longer words stay readable. */
function pattern(value: string): string {
  const literal = value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return value.length < 8 ? `(?<![A-Za-z0-9])${literal}(?![A-Za-z0-9])` : literal;
}
