// An issuer that rotates refresh tokens gives each new one only once. So it is asked by a process of
// its own, which saves the answer even if the command is killed or suspended meanwhile.
import { fork } from "node:child_process";
import { EventEmitter, once } from "node:events";
import type { HttpTarget } from "../http/target.ts";

export interface RenewalRequest {
  id: string;
  target: HttpTarget;
  stale: string;
}

export interface RenewalReply {
  id: string;
  /** What the issuer may have quoted in `problem`. */
  secrets: string[];
  problem?: string | undefined;
}

/** The built file, whether this one runs from `src` or from `dist`. */
const ENTRY = new URL("../../dist/auth/renewer-process.js", import.meta.url);
export const READY = "ready";

let running: ReturnType<typeof start> | undefined;

/** One for all logins. It ends with this process, once it has finished what it began. */
export function renewer() {
  running ??= start();
  return running;
}

async function start() {
  const child = fork(ENTRY, { detached: true, stdio: "ignore", execArgv: [] });
  const replies = new EventEmitter().setMaxListeners(0).on("error", () => {});
  const fail = () => {
    running = undefined;
    replies.emit("error", new Error("the process that renews logins has ended"));
  };
  child.on("message", (reply: RenewalReply) => replies.emit(reply.id, reply));
  child.on("error", fail).on("exit", fail);

  let [waiting, lastId] = [0, 0];
  /** The child keeps this process alive only while a reply is wanted. */
  async function replyTo(id: string, signal?: AbortSignal): Promise<RenewalReply> {
    waiting++;
    for (const handle of [child, child.channel]) handle?.ref();
    const [reply] = await once(replies, id, { signal }).finally(() => {
      if (--waiting === 0) for (const handle of [child, child.channel]) handle?.unref();
    });
    return reply;
  }
  await replyTo(READY);
  return {
    replace(target: HttpTarget, stale: string, unwanted: AbortSignal): Promise<RenewalReply> {
      const id = String(++lastId);
      child.send({ id, target, stale } satisfies RenewalRequest);
      return replyTo(id, unwanted);
    },
  };
}
