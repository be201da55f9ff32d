/** One line that a terminal shows as it is: no control codes, change of direction or half characters. */
export const printable = (text: string): string =>
  text.replace(/\s+/g, " ").replace(/[\p{Cc}\p{Cs}\p{Bidi_Control}]/gu, "\ufffd");

export const shorten = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length - 1).replace(/\p{Cs}$/u, "")}…` : text;
