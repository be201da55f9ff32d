// The one place that says whether a name, or a value under it, is a credential.

export const MASK = "***";

/** Something to hide, and the name that it goes by. */
export type Named = [name: string, value: string];

/** These mean a credential wherever they stand in a name, even run together as in `PGPASSWORD`. */
const SURE_WORD =
  "token|secret|passw(or)?d|passphrase|passcode|pwd|credentials?|authori[sz]ation|bearer|jwt" +
  "|(api|access|private|signing|encryption|licen[cs]e|master) ?key";
/** These do so only as a name's last word: `db_pass`, but not `pass_rate`. */
const SURE_LAST_WORD = "pass|pw|pin|otp|auth|creds|cookies?";
/** These may: `X-Key` is a credential, and `issueKey` is not. */
const DOUBTFUL_WORD = /key|auth|pass|cookie|sess|sig|tokens|csrf|xsrf|\bsid\b/;

const HAS_SURE_WORD = new RegExp(SURE_WORD);
const ENDS_IN_SURE_WORD = new RegExp(`(${SURE_WORD}|\\b(${SURE_LAST_WORD}))$`);
/** Everyday words that contain one of ours. MCP's own `progressToken` is a counter. */
const ORDINARY_WORD =
  /author(?!i[sz])|key(word|board)|(de|as)sign|signal|pass(enger|age)|secretar|tokeni[sz]|progress token/g;
/** Such as `--token-file` and `AUTH_MODE`, which are about a credential and do not hold it. */
const ABOUT_ONE =
  /(file|path|dir|ur[il]|endpoint|mode|type|methods?|name|timeout|ttl|size|limit|count)$/;

/** Shorter than this, a word or a number is too common in ordinary text to be hidden unasked. */
export const PLAIN_CHARS = 8;
/** From this length, a word of mixed characters is unlikely to occur by chance. */
export const TELLING_CHARS = 12;
/** No run of ordinary words is this long, and hexadecimal keys are longer. */
const SURELY_TOKEN_CHARS = 28;

/** What a name says about its values. */
interface Meaning {
  endsInCredential: boolean;
  isSure: boolean;
  isDoubtful: boolean;
  isAboutOne: boolean;
  endsInKey: boolean;
}

/** A data file repeats a few names a million times, while a server may invent them without end. */
const MAX_REMEMBERED_NAMES = 1000;
const meanings = new Map<string, Meaning>();

function meaningOf(name: string): Meaning {
  const known = meanings.get(name);
  if (known !== undefined) return known;
  // `x-apiKey2` is read as `x api key`.
  const words = name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .replace(/[^a-z]+/g, " ")
    .replace(ORDINARY_WORD, "")
    .trim();
  const endsInCredential = ENDS_IN_SURE_WORD.test(words);
  const meaning = {
    endsInCredential,
    // `MAX_TOKENS` counts pieces of text.
    isSure: endsInCredential || HAS_SURE_WORD.test(words.replaceAll("tokens", "")),
    isDoubtful: DOUBTFUL_WORD.test(words),
    isAboutOne: ABOUT_ONE.test(words),
    endsInKey: words.endsWith("key"),
  };
  if (meanings.size === MAX_REMEMBERED_NAMES) meanings.clear();
  meanings.set(name, meaning);
  return meaning;
}

/** The name alone says that its values are credentials. */
export function namesCredential(name: string): boolean {
  const { isSure, isAboutOne } = meaningOf(name);
  return isSure && !isAboutOne;
}

/** The name has to do with credentials, so its value decides. */
export function mayNameCredential(name: string): boolean {
  const { isSure, isDoubtful } = meaningOf(name);
  return isSure || isDoubtful;
}

/** Long, and not made of ordinary words such as `streamable-http-v2`. */
export function isTokenLike(word: string): boolean {
  if (word.length < TELLING_CHARS) return false;
  const isWords = word.split(/[-_.]/).every((part) => /^[a-z]{0,14}\d{0,2}$/.test(part));
  return word.length >= SURELY_TOKEN_CHARS || !isWords;
}

/** A short word or number, which cannot be told from ordinary text. */
export const isPlain = (value: string): boolean =>
  value.length < PLAIN_CHARS && /^([A-Za-z]?[a-z]*|[\d.]*)$/.test(value);

/** Such as `4096` and `30m`. */
const QUANTITY = /^[\d.]{1,10}[a-z]{0,2}$/;

/** For a header, a flag, a variable or a query's value, where any doubtful name counts. */
export function isCredentialSetting(name: string, value: string): boolean {
  const { endsInCredential, endsInKey, isAboutOne } = meaningOf(name);
  if (!mayNameCredential(name) || isAboutOne || /^(true|false|null|)$/i.test(value)) return false;
  return endsInCredential || endsInKey || !(isPlain(value) || QUANTITY.test(value));
}

/** For a tool's arguments and results, where a doubtful name counts only over a token-like word. */
export const isCredential = (name: string, value: string): boolean =>
  isCredentialSetting(name, value) &&
  (namesCredential(name) || (isTokenLike(value) && !/\s/.test(value)));
