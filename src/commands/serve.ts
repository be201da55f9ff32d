import { StartError } from "../core/start-error.ts";
import { serveHttp } from "../demo/server.ts";

export interface RunningServer {
  /** Streamable HTTP in both eras. */
  url: string;
  sseUrl: string;
  close(): Promise<void>;
}

/** Starts the built-in server in this process. */
export async function serve({ host = "127.0.0.1", port = 0 } = {}): Promise<RunningServer> {
  const { origin, close } = await serveHttp(host, port).catch((error: Error) => {
    throw new StartError(`Cannot listen: ${error.message}. Choose another --port or --host.`);
  });
  return { url: `${origin}/mcp`, sseUrl: `${origin}/sse`, close };
}
