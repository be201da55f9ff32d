import type { Result } from "../result/result.ts";

/** One line that starts with the version, by which it is found in a log. */
export const renderJson = ({ schemaVersion, ...rest }: Result): string =>
  `${JSON.stringify({ schemaVersion, ...rest })}\n`;

/** By extension. Each is loaded only when it is asked for. */
export const FORMATS = {
  json: renderJson,
  html: async (result: Result) => (await import("./html.ts")).renderHtml(result),
  md: async (result: Result) => (await import("./markdown.ts")).renderMarkdown(result),
  xml: async (result: Result) => (await import("./junit.ts")).renderJunit(result),
  csv: async (result: Result) => (await import("./csv.ts")).renderCsv(result),
  hlog: async (result: Result) => (await import("./hdr-log.ts")).renderHdrLog(result),
};
export type Format = keyof typeof FORMATS;
