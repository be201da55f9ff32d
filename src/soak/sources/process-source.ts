import { availableParallelism } from "node:os";
import { sum } from "../../core/numbers.ts";
import { listProcesses, type Process } from "./processes.ts";
import { Rates } from "./rates.ts";
import {
  BUSIEST_THREAD,
  CPU,
  PROCESS_COUNT,
  type Reading,
  type Source,
  STDIO_SERVERS,
} from "./readings.ts";

/** Seen this often, a process is part of the server and not a helper that it ran. */
const SETTLED_READINGS = 3;
const MAJOR_SHARE = 0.3;
/** Threads are read only in the processes that have used most CPU, as there may be thousands. */
const MAX_THREADED = 16;
const OPEN_FILES = "open files";

/** Sums up whole process trees. `generation` rises when a settled root ends, or any that held much of the memory. */
class Trees {
  generation = 0;
  readonly #rates = new Rates();
  #known = new Map<string, { readings: number; matters: boolean }>();

  read(roots: Process[], all: Process[]): Pick<Reading, "values" | "limits"> {
    const tree = new Set(roots);
    for (const { pid } of tree) for (const one of all) if (one.parent === pid) tree.add(one);
    const members = [...tree].map((one) => ({ one, ...one.usage() }));
    const bytes = sum(members.map((member) => member.bytes));
    const handles = members.flatMap((member) => member.handles ?? []);

    const before = this.#known;
    this.#known = new Map();
    for (const { one, bytes: own } of members) {
      const { readings = 0, matters = false } = before.get(one.identity) ?? {};
      this.#known.set(one.identity, {
        readings: readings + 1,
        // One that is on its way out has let go of its memory already.
        matters: roots.includes(one) || own > MAJOR_SHARE * bytes || (matters && own === 0),
      });
    }
    const ended = [...before].flatMap(([identity, seen]) =>
      this.#known.has(identity) ? [] : seen,
    );
    if (ended.some(({ readings, matters }) => matters && readings >= SETTLED_READINGS))
      this.generation++;

    const values = new Map<string, number>();
    if (tree.size === 0) return { values };
    values.set("resident memory", bytes);
    if (handles.length === tree.size) values.set(OPEN_FILES, sum(handles));
    values.set(PROCESS_COUNT, tree.size);
    this.#addCpu(values, [...tree]);
    // The limit on files is each process's own, so it says nothing of a sum.
    const maxHandles = tree.size === 1 ? roots[0]?.maxHandles?.() : undefined;
    return {
      values,
      limits: new Map([
        [OPEN_FILES, maxHandles],
        [CPU, availableParallelism()],
        [BUSIEST_THREAD, 1],
      ]),
    };
  }

  #addCpu(values: Map<string, number>, tree: Process[]): void {
    const cores = tree.flatMap((one) => this.#rates.of(one.identity, one.cpuSeconds) ?? []);
    const shares = tree
      .sort((a, b) => (b.cpuSeconds ?? 0) - (a.cpuSeconds ?? 0))
      .slice(0, MAX_THREADED)
      .flatMap((one) => one.busySeconds?.() ?? [])
      .flatMap(([thread, seconds]) => this.#rates.of(thread, seconds) ?? []);
    if (cores.length > 0) values.set(CPU, sum(cores));
    if (shares.length > 0) values.set(BUSIEST_THREAD, Math.min(1, Math.max(...shares)));
  }
}

/** The process that has this pid at the first reading. Any that has it later is a stranger. */
export function pidSource(pid: number): Source {
  const trees = new Trees();
  let first: { root: Process | undefined } | undefined;
  return {
    label: `process ${pid}`,
    required: [],
    async read() {
      const all = await listProcesses();
      first ??= { root: all.find((one) => one.pid === pid) };
      const { root } = first;
      if (root === undefined) throw new Error("there is no such process");
      const roots = all.filter(({ identity }) => identity === root.identity);
      const read = trees.read(roots, all);
      return { process: roots.length > 0 ? `${trees.generation}` : "ended", isNew: true, ...read };
    },
  };
}

/** Our stdio servers lead process groups of their own. Where clients come and go, so do they, and that is no restart. */
export function stdioSource(clientsStay: boolean): Source {
  const trees = new Trees();
  return {
    label: STDIO_SERVERS,
    required: [],
    async read() {
      const all = await listProcesses();
      const roots = all.filter(({ pid, parent, group }) => parent === process.pid && group === pid);
      const read = trees.read(roots, all);
      return { process: `${clientsStay ? trees.generation : 0}`, isNew: true, ...read };
    },
  };
}
