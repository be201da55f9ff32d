import { Socket } from "node:net";
import { isHogging } from "../io/hogging.ts";

/** Set only while its socket's `readable` listener runs. */
let fresh: Buffer | undefined;

/** When a socket was last read. Bytes are parsed before the next read, so it is when they arrived. */
export const lastRead = { atMs: 0 };

const readBuffer = Buffer.allocUnsafe(64 * 1024);

/** A connect option. By default Node allocates 64 KB for every read; this copies out what came. */
export const onread = {
  buffer: readBuffer,
  callback(this: Socket, length: number): boolean {
    const chunk = Buffer.allocUnsafe(length);
    readBuffer.copy(chunk, 0, 0, length);
    const wantsMore = this.push(chunk);
    if (!wantsMore || !isHogging(length)) return wantsMore;
    setImmediate(() => this.resume());
    return false;
  },
};

/** Hands undici each chunk as it is read. The stream's queue holds only what a paused parser leaves. */
export function readDirectly(socket: Socket): void {
  Object.assign(socket, { push, read });
}

function push(this: Socket, chunk: Buffer | null): boolean {
  lastRead.atMs = performance.now();
  if (chunk !== null && this.readableLength === 0) {
    fresh = chunk;
    this.emit("readable");
    if (fresh === undefined) return true;
    fresh = undefined;
  }
  return Socket.prototype.push.call(this, chunk);
}

function read(this: Socket, size?: number): Buffer | null {
  const chunk = fresh;
  fresh = undefined;
  if (chunk !== undefined) return chunk;
  return size === undefined && this.readableLength === 0
    ? null
    : Socket.prototype.read.call(this, size);
}
