/** What the built-in server and `check` agree on. */
export const BUILT_IN = {
  name: "mcp-soak-server",
  /** On every response: a random name for the process. */
  instanceHeader: "x-mcp-soak-instance",
  /** On a request: leave out the SDK's keep-alives and its headers against buffering. */
  bareHeader: "x-mcp-soak-bare",
  /** On a request: send a comment on its stream at this many milliseconds. */
  heartbeatHeader: "x-mcp-soak-heartbeat",
} as const;
