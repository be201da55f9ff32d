// Only what a client's own source or documentation says, with its default settings.
import { didYouMean } from "../core/suggest.ts";
import type { Fact, Facts, Profile } from "./profile.ts";

export interface Citation {
  source: string;
  /** When the source was published or copied or, where it does not say, read. */
  date: string;
  facts: Facts;
  note?: string;
}

/** Of `java-sdk` we know only a habit that `check` tries, so it has no profile. */
export type ClientName =
  | "java-sdk"
  | "typescript-sdk"
  | "python-sdk"
  | "openai-agents"
  | "langchain"
  | "langchain-js"
  | "n8n"
  | "claude-code"
  | "claude-ai"
  | "codex"
  | "gemini-cli"
  | "vscode";

export interface KnownClient {
  name: ClientName;
  title: string;
  /** The release that test/clients runs beside `--as`. Absent where it could not be run. */
  testedWith?: string;
  sources: Citation[];
  /** The client's own setting that lifts a limit. */
  settings?: Partial<Record<Fact, string>>;
}

const [SECOND, MINUTE, HOUR] = [1000, 60_000, 3_600_000];
const WHOLE_RESULTS = { resultChars: null, resultTokens: null };
const ONE_TIMER = { firstByteMs: null, silenceMs: null, progressExtends: false };

/** What the frameworks that are built on the TypeScript SDK inherit from it. */
const TYPESCRIPT_CLIENT: Citation = {
  source: "@modelcontextprotocol/sdk 1.32, shared/protocol.js and client/streamableHttp.js",
  date: "2027-01",
  facts: {
    ...{ startMs: MINUTE, totalMs: MINUTE, ...ONE_TIMER, ...WHOLE_RESULTS },
    ...{ session: "kept", listsEachFlow: false, oneAtATime: false },
    ...{ progressToken: false, getStream: true, deletes: false, cancels: true },
    ...{ renewsSession: false, survivesHttpError: true, survivesDownMs: null },
    ...{ survivesCutCall: true },
  },
};

/** What the frameworks that are built on the Python SDK inherit from it. */
const PYTHON_TRANSPORT: Citation = {
  source: "mcp 1.28.1, client/streamable_http.py and shared/session.py",
  date: "2027-01",
  facts: {
    ...{ firstByteMs: 5 * MINUTE, progressExtends: false, handshakeOnly: true },
    ...{ progressToken: false, getStream: true, deletes: true, cancels: false },
  },
  note: "It also stops reading after 5 min without a byte, which we do not judge.",
};

export const KNOWN_CLIENTS: KnownClient[] = [
  {
    name: "typescript-sdk",
    title: "The official TypeScript SDK",
    testedWith: "@modelcontextprotocol/sdk 1.32 and @modelcontextprotocol/client 2.6",
    sources: [
      TYPESCRIPT_CLIENT,
      {
        source: "@modelcontextprotocol/sdk 1.32, client/index.js",
        date: "2027-01",
        facts: { lists: [], handshakeOnly: true, reopensStream: true },
      },
    ],
    settings: { startMs: "the `timeout` of connect()", totalMs: "the `timeout` of callTool()" },
  },
  {
    name: "python-sdk",
    title: "The official Python SDK",
    testedWith: "mcp 1.28.1",
    sources: [
      PYTHON_TRANSPORT,
      {
        source: "mcp 1.28.1, client/session.py and client/streamable_http.py",
        date: "2027-01",
        facts: {
          ...{ startMs: null, totalMs: null, ...WHOLE_RESULTS },
          ...{ session: "kept", lists: ["tools"], listsEachFlow: false, oneAtATime: false },
          ...{ renewsSession: false, survivesHttpError: false, survivesDownMs: 0 },
          ...{ survivesCutCall: false, reopensStream: false },
        },
      },
    ],
    settings: { firstByteMs: "httpx's read timeout" },
  },
  {
    name: "openai-agents",
    title: "OpenAI Agents SDK for Python",
    testedWith: "openai-agents 0.10.5",
    sources: [
      PYTHON_TRANSPORT,
      {
        source: "github.com/openai/openai-agents-python, src/agents/mcp/server.py and docs/mcp.md",
        date: "2026-08",
        facts: {
          ...{ startMs: 5 * SECOND, totalMs: 5 * SECOND, ...WHOLE_RESULTS },
          ...{ session: "kept", lists: [], listsEachFlow: true, oneAtATime: true },
          ...{ renewsSession: false, survivesHttpError: false, survivesDownMs: 0 },
          ...{ survivesCutCall: true, reopensStream: false },
        },
        note: "Release 0.10.5 did not yet make one call at a time, so that is not tested.",
      },
    ],
    settings: {
      startMs: "client_session_timeout_seconds",
      totalMs: "client_session_timeout_seconds",
      firstByteMs: "sse_read_timeout",
    },
  },
  {
    name: "langchain",
    title: "LangChain's MCP adapters for Python",
    sources: [
      PYTHON_TRANSPORT,
      {
        source: "github.com/langchain-ai/langchain-mcp-adapters, client.py and sessions.py",
        date: "2026-08",
        facts: {
          ...{ startMs: null, totalMs: null, ...WHOLE_RESULTS },
          ...{ session: "call", lists: ["tools"], listsEachFlow: false, oneAtATime: false },
          ...{ renewsSession: true, survivesHttpError: true, survivesDownMs: null },
          ...{ survivesCutCall: false, reopensStream: true },
        },
      },
    ],
    settings: { firstByteMs: "sse_read_timeout" },
  },
  {
    name: "langchain-js",
    title: "LangChain's MCP adapters for JavaScript",
    testedWith: "@langchain/mcp-adapters 2.0",
    sources: [
      TYPESCRIPT_CLIENT,
      {
        source: "@langchain/mcp-adapters 2.0, client.js and connection.js",
        date: "2027-01",
        facts: { lists: ["tools"], handshakeOnly: false, reopensStream: false },
      },
    ],
    settings: { totalMs: "defaultToolTimeout" },
  },
  {
    name: "n8n",
    title: "n8n's MCP Client Tool node",
    sources: [
      {
        source: "github.com/n8n-io/n8n, McpClientTool.node.ts",
        date: "2027-01",
        facts: { totalMs: MINUTE },
      },
      {
        source: "github.com/n8n-io/n8n/pull/32477",
        date: "2027-01",
        facts: { session: "flow", renewsSession: true, survivesDownMs: null },
      },
    ],
    settings: { totalMs: "the node's Timeout option" },
  },
  {
    name: "claude-code",
    title: "Claude Code",
    sources: [
      {
        source: "Claude Code's documentation, the pages mcp and env-vars",
        date: "2026-08-22",
        facts: {
          ...{ startMs: 30 * SECOND, firstByteMs: MINUTE, silenceMs: 5 * MINUTE },
          ...{ totalMs: 28 * HOUR, progressExtends: false, resultTokens: 25_000 },
          ...{ session: "kept", lists: ["tools", "prompts", "resources"] },
          resultCharsKey: "anthropic/maxResultSizeChars",
          // Five tries, the first after a second and each wait twice the last.
          survivesDownMs: 31 * SECOND,
        },
        note: "A tool may set its own limit on size, as anthropic/maxResultSizeChars in _meta.",
      },
    ],
    settings: {
      startMs: "MCP_TIMEOUT",
      firstByteMs: "MCP_TOOL_TIMEOUT",
      totalMs: "MCP_TOOL_TIMEOUT",
      resultTokens: "MAX_MCP_OUTPUT_TOKENS",
    },
  },
  {
    name: "claude-ai",
    title: "Connectors in claude.ai and Claude Desktop",
    sources: [
      {
        source: "claude.com/docs/connectors/building",
        date: "2027-01",
        facts: { totalMs: 5 * MINUTE, resultChars: 150_000 },
      },
    ],
  },
  {
    name: "codex",
    title: "Codex",
    sources: [
      {
        source: "github.com/openai/codex, codex-rs/codex-mcp/src/rmcp_client.rs",
        date: "2027-01",
        facts: { startMs: 30 * SECOND },
      },
      {
        source: "github.com/openai/codex/pull/28234",
        date: "2026-06",
        facts: { totalMs: 5 * MINUTE },
      },
    ],
    settings: { startMs: "startup_timeout_sec", totalMs: "tool_timeout_sec" },
  },
  {
    name: "gemini-cli",
    title: "Gemini CLI",
    sources: [
      {
        source: "github.com/google-gemini/gemini-cli, tools/mcp-client.ts and config/config.ts",
        date: "2026-08",
        facts: {
          ...{ startMs: 10 * MINUTE, totalMs: 10 * MINUTE, progressExtends: false },
          ...{ resultChars: 40_000, session: "kept", lists: ["tools", "prompts", "resources"] },
          ...{ progressToken: true, deletes: false },
        },
      },
    ],
    settings: {
      startMs: "the server's `timeout`",
      totalMs: "the server's `timeout`",
      resultChars: "tools.truncateToolOutputThreshold",
    },
  },
  {
    name: "vscode",
    title: "Visual Studio Code",
    sources: [
      {
        source: "github.com/microsoft/vscode, extHostMcp.ts and mcpServerRequestHandler.ts",
        date: "2027-01",
        facts: {
          ...{ startMs: null, totalMs: null, session: "kept", getStream: true, deletes: true },
          ...{ renewsSession: true, survivesDownMs: null, reopensStream: true },
        },
      },
    ],
  },
];

export const KNOWN_PROFILES: Profile[] = KNOWN_CLIENTS.map(({ name, sources }) =>
  Object.assign({ name }, ...sources.map(({ facts }) => facts)),
);

/** The known clients, with a scenario's changes to them, and then its own. */
export const profilesWith = (given: Profile[] = []): Profile[] => [
  ...new Map([...KNOWN_PROFILES, ...given].map((one) => [one.name, one])).values(),
];

/** The clients that a load plays, in the order of its `as`. */
export const playedBy = (load: {
  as?: string[] | undefined;
  profiles?: Profile[] | undefined;
}): Profile[] =>
  (load.as ?? []).flatMap((name) => profilesWith(load.profiles).filter((one) => one.name === name));

export const settingFor = (client: string, fact: Fact): string | undefined =>
  KNOWN_CLIENTS.find(({ name }) => name === client)?.settings?.[fact];

export const noSuchClient = (name: string, names: string[]): string =>
  `there is no client "${name}".${didYouMean(name, names)} There are: ${names.join(", ")}.`;
