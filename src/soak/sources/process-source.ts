import { sum } from "../../core/numbers.ts";
import { listProcesses, type Process } from "./processes.ts";
import { PROCESS_COUNT, type Source, STDIO_SERVERS } from "./readings.ts";

/** Seen this often, a process is part of the server and not a helper that it ran. */
const SETTLED_READINGS = 3;
const MAJOR_SHARE = 0.3;

/** Sums up whole process trees. `generation` rises when a settled root ends, or any that held much of the memory. */
class Trees {
  generation = 0;
  #known = new Map<string, { readings: number; matters: boolean }>();

  read(roots: Process[], all: Process[]): Map<string, number> {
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
    if (tree.size === 0) return values;
    values.set("resident memory", bytes);
    if (handles.length === tree.size) values.set("open files", sum(handles));
    return values.set(PROCESS_COUNT, tree.size);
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
      const values = trees.read(roots, all);
      return { process: roots.length > 0 ? `${trees.generation}` : "ended", isNew: true, values };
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
      const values = trees.read(roots, all);
      return { process: `${clientsStay ? trees.generation : 0}`, isNew: true, values };
    },
  };
}
