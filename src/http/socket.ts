import { Socket } from "node:net";

const readBuffer = Buffer.allocUnsafe(64 * 1024);
/** Set only while its socket's `readable` listener runs. */
let fresh: Buffer | undefined;

/** When a socket was last read. Bytes are parsed before the next read, so it is when they arrived. */
export const lastRead = { atMs: 0 };

/** A connect option. By default Node allocates 64 KB for every read; this copies out what came. */
export const onread = {
  buffer: readBuffer,
  callback(this: Socket, length: number): boolean {
    lastRead.atMs = performance.now();
    const chunk = Buffer.allocUnsafe(length);
    readBuffer.copy(chunk, 0, 0, length);
    if (this.readableLength > 0) return this.push(chunk);
    fresh = chunk;
    this.emit("readable");
    const wasTaken = fresh === undefined;
    fresh = undefined;
    return wasTaken || this.push(chunk);
  },
};

/** Lets undici take each chunk as it comes. The stream's queue holds only what a paused parser leaves. */
export function readDirectly(socket: Socket): void {
  socket.read = read;
}

function read(this: Socket, size?: number): Buffer | null {
  const chunk = fresh;
  fresh = undefined;
  if (chunk !== undefined) return chunk;
  return size === undefined && this.readableLength === 0
    ? null
    : Socket.prototype.read.call(this, size);
}
