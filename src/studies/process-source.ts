import { execFile } from "node:child_process";
import { readdir, readFile } from "node:fs/promises";
import { promisify } from "node:util";
import { sum } from "../core/numbers.ts";
import { PROCESS_COUNT, type Source, STDIO_SERVERS } from "./readings.ts";

interface Process {
  pid: number;
  parent: number;
  group: number;
  bytes: number;
}

/** Seen this often, a process is part of the server and not a helper that it ran. */
const SETTLED_READINGS = 3;
const MAJOR_SHARE = 0.3;

/** Linux has /proc even where there is no `ps`. macOS and the BSDs have only `ps`, and Windows neither. */
async function listProcesses(): Promise<Process[]> {
  if (process.platform === "win32") throw new Error("processes cannot be read on Windows");
  if (process.platform !== "linux") {
    const { stdout } = await promisify(execFile)("ps", ["-A", "-o", "pid=,ppid=,pgid=,rss="]);
    const rows = stdout
      .trim()
      .split("\n")
      .map((line) => line.trim().split(/\s+/).map(Number));
    return rows.map(([pid = 0, parent = 0, group = 0, kilobytes = 0]) => ({
      pid,
      parent,
      group,
      bytes: kilobytes * 1024,
    }));
  }
  const found: Process[] = [];
  for (const pid of (await readdir("/proc")).map(Number).filter(Boolean)) {
    const status = await readFile(`/proc/${pid}/status`, "latin1").catch(() => "");
    const field = (name: string) =>
      Number(new RegExp(`^${name}:\\s*(\\d+)`, "m").exec(status)?.[1] ?? 0);
    found.push({
      pid,
      parent: field("PPid"),
      group: field("NSpgid"),
      bytes: field("VmRSS") * 1024,
    });
  }
  // A zombie has no memory, and has ended.
  return found.filter(({ bytes }) => bytes > 0);
}

const countHandles = (tree: Process[]): Promise<number | undefined> =>
  Promise.all(
    tree.map(({ pid }) =>
      readdir(`/proc/${pid}/fd`).catch((error) =>
        error.code === "ENOENT" && process.platform === "linux" ? [] : Promise.reject(error),
      ),
    ),
  ).then(
    (lists) => sum(lists.map(({ length }) => length)),
    () => undefined,
  );

/** Whole process trees. The process changes when a root ends, or any that held much of the memory. */
function treeSource(
  label: string,
  isRoot: (one: Process) => boolean,
  watchesRoots: boolean,
): Source {
  let known = new Map<number, { readings: number; matters: boolean }>();
  let generation = 0;
  return {
    label,
    required: [],
    async read() {
      const all = await listProcesses();
      const tree = all.filter(isRoot);
      for (const { pid } of tree) tree.push(...all.filter(({ parent }) => parent === pid));
      const bytes = sum(tree.map((one) => one.bytes));
      const before = known;
      known = new Map(
        tree.map((one) => [
          one.pid,
          {
            readings: 1 + (before.get(one.pid)?.readings ?? 0),
            matters: watchesRoots && (isRoot(one) || one.bytes > MAJOR_SHARE * bytes),
          },
        ]),
      );
      if (
        [...before].some(
          ([pid, { readings, matters }]) =>
            matters && readings >= SETTLED_READINGS && !known.has(pid),
        )
      )
        generation++;
      if (tree.length === 0 && generation === 0) throw new Error("there is no such process");
      const handles = await countHandles(tree);
      const values = new Map(
        tree.length === 0
          ? []
          : [
              ["resident memory", bytes],
              ...(handles === undefined ? [] : [["open files", handles] as const]),
              [PROCESS_COUNT, tree.length],
            ],
      );
      return { process: `${generation}`, isNew: true, values };
    },
  };
}

export const pidSource = (pid: number): Source =>
  treeSource(`process ${pid}`, (one) => one.pid === pid, true);

/** Our stdio servers lead process groups of their own. Where clients come and go, so do they, and that is no restart. */
export const stdioSource = (clientsStay: boolean): Source =>
  treeSource(
    STDIO_SERVERS,
    ({ pid, parent, group }) => parent === process.pid && group === pid,
    clientsStay,
  );
