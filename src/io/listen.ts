import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { StartError } from "../core/start-error.ts";

/** Readers take their descriptors from the load's, so they get few. */
const MAX_CONNECTIONS = 16;

/** Reads `[HOST:]PORT`. The host is loopback unless one is named. */
export function parseListenAddress(text: string): { host: string; port: number } | undefined {
  const [, host = "127.0.0.1", port] = /^(?:\[?([^/]+?)\]?:)?(\d+)$/.exec(text) ?? [];
  return Number(port) < 2 ** 16 ? { host, port: Number(port) } : undefined;
}

/** Opens a server that runs beside a load, at the address that `flag` gave. Port 0 is any that is free. */
export async function listen(server: Server, flag: string, address: string | number) {
  const { host, port } = parseListenAddress(String(address)) ?? {};
  if (host === undefined)
    throw new StartError(`${flag}: "${address}" must be a port, or HOST:PORT.`);
  server.maxConnections = MAX_CONNECTIONS;
  await once(server.listen(port, host), "listening").catch(({ message }: Error) => {
    throw new StartError(`${flag}: ${message}`);
  });
  // A connection that cannot be accepted is no reason to end the run.
  server.on("error", () => {});
  return { host, port: (server.address() as AddressInfo).port };
}
