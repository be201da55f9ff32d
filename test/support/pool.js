import { freePort, supportFile } from "./context.js";
import { startProgram } from "./programs.js";

/** Its tools take `{ms}`: `query` holds one of the slots, `compute` the thread, and `wait` nothing. */
export async function startPool(slots) {
  const port = await freePort();
  const command = [process.execPath, supportFile("pool-server.js"), `${port}`, `${slots}`];
  const { pid } = await startProgram(command, port);
  const origin = `http://127.0.0.1:${port}`;
  return { url: `${origin}/mcp`, metrics: `${origin}/metrics`, pid };
}
