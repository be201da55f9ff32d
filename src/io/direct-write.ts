import { writeSync } from "node:fs";
import { Socket } from "node:net";
import type { Writable } from "node:stream";
import { TLSSocket } from "node:tls";

// Shared by all sockets, since a writer corks, writes and uncorks without yielding.
const joined = Buffer.allocUnsafe(16 * 1024);
let joinedBytes = 0;
let isCorked = false;

const usualWrite: (this: Socket, chunk: Buffer | string, encoding: BufferEncoding) => boolean =
  Socket.prototype.write;

/**
 * Makes a plain socket or pipe write a small message with one system call, without the queue and
 * the native request object that Node builds for each write. Whatever the kernel does not take at
 * once goes the usual way, which also reports any error. Write callbacks are not supported.
 */
export function writeDirectly(stream: Writable): void {
  if (stream instanceof Socket && !(stream instanceof TLSSocket)) {
    Object.assign(stream, { cork, write, uncork, directBytes: 0 });
  }
}

type Direct = Socket & { directBytes: number };

export const bytesWrittenTo = (socket: Socket): number =>
  (socket.bytesWritten ?? 0) + ((socket as Partial<Direct>).directBytes ?? 0);

function cork(): void {
  isCorked = true;
}

function uncork(this: Direct): void {
  isCorked = false;
  flush(this);
}

function write(this: Direct, chunk: Buffer | string, encoding: BufferEncoding = "utf8"): boolean {
  if (joinedBytes + 3 * chunk.length > joined.length) {
    flush(this);
    return usualWrite.call(this, chunk, encoding);
  }
  if (typeof chunk === "string") joinedBytes += joined.write(chunk, joinedBytes, encoding);
  else {
    joined.set(chunk, joinedBytes);
    joinedBytes += chunk.length;
  }
  return isCorked || flush(this);
}

function flush(socket: Direct): boolean {
  const length = joinedBytes;
  joinedBytes = 0;
  const written = length > 0 && socket.writableLength === 0 ? tryWrite(socket, length) : 0;
  socket.directBytes += written;
  return (
    written === length ||
    usualWrite.call(socket, Buffer.from(joined.subarray(written, length)), "binary")
  );
}

function tryWrite(socket: Socket, length: number): number {
  try {
    // Windows has no descriptor for a socket, and says -1.
    const fd = (socket as { _handle?: { fd: number } | null })._handle?.fd ?? -1;
    return fd < 0 ? 0 : writeSync(fd, joined, 0, length);
  } catch {
    return 0;
  }
}
