// What the conformance runner starts: our own library, given the calls that each scenario wants.
import { run } from "../../dist/index.js";

const { MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT = "{}" } = process.env;
const context = JSON.parse(MCP_CONFORMANCE_CONTEXT);
const tools = (...names) => names.map((tool) => ({ tool }));

const STEPS = {
  tools_call: [{ tool: "add_numbers", args: { a: 2, b: 3 } }],
  "sse-retry": tools("test_reconnection"),
  "elicitation-sep1034-client-defaults": tools("test_client_elicitation_defaults"),
  "http-custom-headers": context.toolCalls?.map(({ name, arguments: args }) => ({
    tool: name,
    args,
    checkArgs: false,
  })),
  "http-invalid-tool-headers": [{ tool: "valid_tool", args: { region: "us-west1" } }],
  "http-standard-headers": [
    ...["tools", "prompts", "resources"].map((list) => ({ list })),
    ...tools("test_headers"),
    { prompt: "test_prompt" },
    { read: "file:///path/to/file%20name.txt" },
  ],
  "sep-2322-client-request-state": tools(
    "test_mrtr_echo_state",
    "test_mrtr_no_state",
    "test_mrtr_unrelated",
    "test_mrtr_no_result_type",
  ),
};

const { client_id: clientId, client_secret: clientSecret, private_key_pem: privateKey } = context;
const result = await run({
  target: {
    url: process.argv.at(-1),
    // On its own, detection would also ask whether the server speaks the older era.
    protocol:
      process.env.MCP_CONFORMANCE_PROTOCOL_VERSION === "2026-07-28" ? "2026-07-28" : undefined,
    ...(clientId && { auth: { clientId, clientSecret, privateKey } }),
  },
  load: { clients: 1, count: 1 },
  answers: { elicitation: { action: "accept" } },
  flows: [{ steps: STEPS[scenario] ?? [{ list: "tools" }] }],
});
console.error(JSON.stringify(result.failures));
// One of its replies has no `resultType`. We take it as complete, as the runner asks, and then count
// it as a failure, since the official clients refuse it.
const expectedFailures = scenario === "sep-2322-client-request-state" ? 1 : 0;
process.exitCode = result.calls.failed === expectedFailures ? 0 : 1;
