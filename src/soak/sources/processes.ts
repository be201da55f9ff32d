// The only file that knows how a system describes its processes. Linux has /proc even where there
// is no `ps`. macOS and the BSDs have only `ps`, and Windows neither.
import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { promisify } from "node:util";

export interface Process {
  pid: number;
  parent: number;
  group: number;
  /** The pid with the time it started, since a pid is used again. */
  identity: string;
  usage(): { bytes: number; handles: number | undefined };
  /** The rest are known only on Linux. */
  cpuSeconds?: number;
  /** By thread, how long it has run or waited for a core. */
  busySeconds?(): [thread: string, seconds: number][];
  maxHandles?(): number | undefined;
}

/** The unit of CPU time in /proc, which Linux keeps the same everywhere. */
const TICKS_PER_SECOND = 100;

/** Those that are running, which a zombie is not. */
export async function listProcesses(): Promise<Process[]> {
  if (process.platform === "win32") throw new Error("processes cannot be read on Windows");
  if (process.platform !== "linux") {
    const columns = ["pid", "ppid", "pgid", "rss", "state", "lstart"];
    const flags = ["-A", ...columns.flatMap((column) => ["-o", `${column}=`])];
    return parsePs((await promisify(execFile)("ps", flags)).stdout);
  }
  // /proc is memory and the load has a thread of its own, so waiting for each file would gain nothing.
  const pids = readdirSync("/proc").map(Number).filter(Boolean);
  return pids.flatMap((pid) => parseStat(readProc(pid, "stat")));
}

export const parsePs = (text: string): Process[] =>
  [...text.matchAll(/^ *(\d+) +(\d+) +(\d+) +(\d+) +[^Z\s]\S* +(\S.*)$/gm)].map(
    ([, pid, parent, group, kilobytes, started]) => ({
      ...{ pid: Number(pid), parent: Number(parent), group: Number(group) },
      identity: `${pid} ${started}`,
      usage: () => ({ bytes: Number(kilobytes) * 1024, handles: undefined }),
    }),
  );

/** proc(5): the name, which may hold anything, is in brackets. Fields 3 to 5, 14, 15 and 22 follow it. */
export function parseStat(text: string): Process[] {
  const pid = Number.parseInt(text, 10);
  const [state, parent, group, ...rest] = text.slice(text.lastIndexOf(")") + 2).split(" ");
  const started = rest[22 - 6];
  if (started === undefined || state === "Z" || state === "X") return [];
  const identity = `${pid} ${started}`;
  return [
    {
      ...{ pid, parent: Number(parent), group: Number(group), identity },
      cpuSeconds: (Number(rest[14 - 6]) + Number(rest[15 - 6])) / TICKS_PER_SECOND,
      usage: () => usage(pid),
      busySeconds: () => busySeconds(pid),
      maxHandles: () =>
        Number(/^Max open files +(\d+)/m.exec(readProc(pid, "limits"))?.[1]) || undefined,
    },
  ];
}

const busySeconds = (pid: number): [string, number][] =>
  (unlessHidden(() => readdirSync(`/proc/${pid}/task`)) ?? []).flatMap((thread) => {
    const [, ranNs, waitedNs] =
      /^(\d+) (\d+)/.exec(readProc(pid, `task/${thread}/schedstat`)) ?? [];
    return ranNs ? [[thread, (Number(ranNs) + Number(waitedNs)) / 1e9]] : [];
  });

function usage(pid: number) {
  const kilobytes = /^VmRSS:\s*(\d+)/m.exec(readProc(pid, "status"))?.[1] ?? 0;
  const handles = unlessHidden(() => readdirSync(`/proc/${pid}/fd`).length);
  return { bytes: Number(kilobytes) * 1024, handles };
}

const readProc = (pid: number, file: string): string =>
  unlessHidden(() => readFileSync(`/proc/${pid}/${file}`, "latin1")) ?? "";

/** Undefined if the process has gone or is another user's. Trouble of our own must not pass for its end. */
function unlessHidden<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (/^E(NOENT|SRCH|ACCES|PERM)$/.test(`${(error as NodeJS.ErrnoException).code}`)) return;
    throw error;
  }
}
