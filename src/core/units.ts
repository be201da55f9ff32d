const MS_PER_UNIT: Record<string, number> = { ms: 1, s: 1000, m: 60e3, h: 3600e3, d: 86400e3 };
const DURATION_PART = /(\d+(?:\.\d+)?|\.\d+) ?(ms|s|m|h|d)/g;

/** Reads `500ms`, `1.5s` or `1h30m`. Anything else, a bare number included, is undefined. */
export function parseDurationMs(text: string): number | undefined {
  if (text.trim() === "0") return 0;
  if (text.length > 40 || text.trim() === "") return undefined;
  let totalMs = 0;
  const rest = text.replace(DURATION_PART, (_part, amount: string, unit: string) => {
    totalMs += Number(amount) * (MS_PER_UNIT[unit] ?? 0);
    return "";
  });
  return rest.trim() === "" ? totalMs : undefined;
}

/** Reads `512KB` or `32MB`, in powers of 1024. */
export function parseBytes(text: string): number | undefined {
  const [, amount, prefix = ""] = /^(\d+(?:\.\d+)?) ?([KMG]?)i?B$/i.exec(text.trim()) ?? [];
  const power = ["", "K", "M", "G"].indexOf(prefix.toUpperCase());
  return amount === undefined ? undefined : Math.round(Number(amount) * 1024 ** power);
}

const threeDigits = (value: number) =>
  value >= 1000 ? formatCount(value) : String(Number(value.toPrecision(3)));

export function formatMs(ms: number): string {
  if (ms < 999.5) return `${threeDigits(Math.round(ms * 1000) / 1000)} ms`;
  if (ms < 600e3) return `${threeDigits(ms / 1000)} s`;
  return ms < 7200e3 ? `${threeDigits(ms / 60e3)} min` : `${threeDigits(ms / 3600e3)} h`;
}

export function formatBytes(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, Math.abs(bytes))) / 10));
  return `${threeDigits(bytes / 1024 ** power)} ${["B", "KB", "MB", "GB"][power]}`;
}

export const formatCount = (count: number): string =>
  String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");

export const formatRate = (perSecond: number): string => `${threeDigits(perSecond)}/s`;

/** `20 flows/s`, where a bare rate would leave a doubt. */
export const formatPerSecond = (perSecond: number, noun: string): string =>
  `${threeDigits(perSecond)} ${noun}/s`;

export const formatShare = (share: number): string => `${threeDigits(share * 100)}%`;

/** `1 call`, `2,000 calls`. */
export const counted = (count: number, noun: string): string =>
  `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
