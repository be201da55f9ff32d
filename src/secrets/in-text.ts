// Finds the credentials that text gives away by its own shape, before anyone has told us of them.
import {
  isCredential,
  isCredentialSetting,
  isTokenLike,
  MASK,
  PLAIN_CHARS,
} from "./credentials.ts";

export type Span = [start: number, end: number];

/** Stands for each character of a `${placeholder}`, which only names a secret. */
export const GAP = "\uE000";
export const withGaps = (text: string): string =>
  text.replace(/\$\{[^{}]*\}/g, (placeholder) => GAP.repeat(placeholder.length));

export const withoutScheme = (value: string): string => value.replace(/^(Bearer|Basic)\b */i, "");

/** In a sentence, the word after `token:` is as often `expired` as a token. */
export const isNoWord = (value: string): boolean =>
  value.length >= PLAIN_CHARS && /\d/.test(value) && /[a-z]/i.test(value);

/** A quotation mark, in JSON that may lie inside the strings of more JSON. */
const QUOTE = String.raw`\\{0,3}["']`;
const NAME = String.raw`(?<![\w.-])(?<name>[\w.-]+)`;
const SCHEME = "(?:(?:Bearer|Basic) )?";
/** It only looks ahead, so that the fields of JSON inside the value are found too. */
const QUOTED_VALUE = String.raw`: ?(?=(?<quote>${QUOTE})${SCHEME}(?<value>.*?)(?:(?<!\\)\k<quote>|$))`;
const WORD = String.raw`[\w.~+/-]+=*`;

type Judge = (name: string, value: string) => boolean;

/** Each pattern has a `value`, which its judge accepts or not. */
const SHAPES: [pattern: string, judge: Judge][] = [
  // "password": "x"
  [NAME + QUOTE + QUOTED_VALUE, isCredential],
  // "name": "Authorization", "value": "x"
  [
    `(?:name|key)${QUOTE}: ?${QUOTE}${NAME}${QUOTE}, ?${QUOTE}value${QUOTE}${QUOTED_VALUE}`,
    isCredential,
  ],
  // ?api_key=x, --token=x and Password=x;
  [
    String.raw`${NAME}=(?=(?:${QUOTE})?${SCHEME}(?<value>[^\s&;"']{0,4095}[^\s&;"'\\]))`,
    isCredentialSetting,
  ],
  // X-Api-Key: x
  [
    `${NAME}: (?=${SCHEME}(?<value>${WORD}))`,
    (name, value) => isNoWord(value) && isCredentialSetting(name, value),
  ],
  // Bearer x, but not a challenge's Bearer realm="x"
  [`\\bBearer (?![a-z_]+=[^=])(?<value>${WORD})`, (_, value) => isNoWord(value)],
  // A URL's password. It may hold a slash, but digits and a slash are a port and a path.
  [String.raw`://[^\s/:@]*:(?![\d${GAP}]+/)(?<value>[^\s"]{1,256}?)@`, () => true],
  // A token in the place of a URL's user
  [
    String.raw`(?<name>https?)?://(?<value>[^\s/:@"]+):?@`,
    (http, user) => http !== "" || isTokenLike(user),
  ],
  // A JSON Web Token, and the keys that well-known services mark as theirs
  [
    String.raw`(?<![\w-])(?<value>eyJ[\w-]+\.[\w-]+\.[\w-]*|(?:sk-|[sr]k_live_|gh[opsu]_|github_pat_|glpat-|xox[abp]-)[\w-]{16,})`,
    (_, value) => isNoWord(value),
  ],
  ["PRIVATE KEY-----(?<value>[^-]{16,})", () => true],
];
const FINDERS = SHAPES.map(([pattern, judge]) => ({ pattern: new RegExp(pattern, "dgis"), judge }));

/** Each shape has one of these, so most cells of a data file need no more than this look. */
const IN_EVERY_SHAPE = /[:=_-]|Bearer |eyJ/i;

/** The parts of a span that are written out, and not left to placeholders. */
export const writtenParts = (gapped: string, [start, end]: Span): Span[] =>
  [...gapped.slice(start, end).matchAll(/[^\uE000]+/g)].map(({ index, 0: part }) => [
    start + index,
    start + index + part.length,
  ]);

export function credentialSpans(text: string): Span[] {
  if (!IN_EVERY_SHAPE.test(text)) return [];
  const gapped = withGaps(text);
  return FINDERS.flatMap(({ pattern, judge }) =>
    [...gapped.matchAll(pattern)].flatMap(({ groups = {}, indices }) => {
      const { name = "", value = "" } = groups;
      const span = indices?.groups?.value;
      return span && judge(name, value.replaceAll(GAP, "")) ? writtenParts(gapped, span) : [];
    }),
  );
}

export const credentialsInText = (text: string): string[] =>
  credentialSpans(text).map((span) => text.slice(...span));

/** The text with one mask for each span, or for each run of spans that overlap. */
export function maskSpans(text: string, spans: Span[]): string {
  let [masked, done] = ["", 0];
  for (const [start, end] of spans.toSorted(([a], [b]) => a - b)) {
    if (start >= done) masked += text.slice(done, start) + MASK;
    done = Math.max(done, end);
  }
  return masked + text.slice(done);
}
