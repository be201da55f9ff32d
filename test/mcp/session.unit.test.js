// A session over a transport that only notes what is sent.
import fc from "fast-check";
import { expect, test } from "vitest";
import { Deadlines } from "../../src/core/deadlines.ts";
import { Call } from "../../src/mcp/call.ts";
import { Request } from "../../src/mcp/request.ts";
import { Session } from "../../src/mcp/session.ts";

const [MODERN, OLDER] = ["2026-07-28", "2025-11-25"];

function open(version, answers) {
  const [sent, notices] = [[], []];
  const endpoint = {
    timeoutMs: 60_000,
    maxMessageBytes: 1e6,
    deadlines: new Deadlines(),
    answers,
    notify: (kind) => notices.push(kind),
  };
  const link = {
    newTransport: () => ({ send: ({ body }) => sent.push(JSON.parse(body)), close() {} }),
  };
  const session = new Session(endpoint, link, { transport: "stdio", version });
  const receive = (message) =>
    session.receive({ jsonrpc: "2.0", ...message }, "", 0, performance.now());
  return { session, sent, notices, receive };
}

test("whatever arrives, each call ends once, and succeeds only on a result with its id", () => {
  const message = fc.record(
    {
      id: fc.constantFrom(0, 1, 2, 3, 4, "0", null),
      method: fc.constantFrom("ping", "notifications/progress", "notifications/cancelled", 5, null),
      params: fc.constantFrom({ progressToken: 1 }, { requestId: 0 }, null),
      result: fc.constantFrom(
        { content: [] },
        { resultType: "input_required", requestState: "s" },
        {},
        1,
      ),
      error: fc.constantFrom({ code: 1 }, "no", null),
    },
    { requiredKeys: [] },
  );
  const property = fc.property(
    fc.constantFrom(MODERN, OLDER),
    fc.array(message, { maxLength: 30, size: "max" }),
    (version, messages) => {
      const { session, receive } = open(version);
      const request = new Request(session.protocol, { method: "tools/call", tracksProgress: true });
      const ended = [];
      for (const token of [1, 2, 3])
        session.send(
          new Call(session.endpoint, { onSettled: (call) => ended.push(call) }, request, token),
          request,
        );
      messages.forEach(receive);
      session.lose({ kind: "process-exit", reason: "" }, performance.now());
      expect(ended.map(({ progressToken }) => progressToken).sort()).toEqual([1, 2, 3]);
      for (const { id } of ended.filter(({ failure }) => failure === undefined))
        expect(messages).toContainEqual(expect.objectContaining({ id, result: { content: [] } }));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("on 2026-07-28 no response is ever sent", () => {
  const { session, sent, notices, receive } = open(MODERN);
  for (const method of ["server/discover", "tools/list"]) void session.ask({ method });
  receive({ id: 0, method: "ping" });
  expect(sent.map(({ method }) => method)).toEqual(["server/discover", "tools/list"]);
  expect(notices).toEqual(["unanswered-request"]);
});

test.for([
  ["ping", {}, { result: {} }],
  ["elicitation/create", { mode: "form" }, { result: { action: "accept", content: {} } }],
  ["elicitation/create", { mode: "url" }, { error: { code: -32602 } }],
  ["sampling/createMessage", { tools: [] }, { error: { code: -32602 } }],
  ["tasks/list", {}, { error: { code: -32601 } }],
])("%s with %j is answered with %j", ([method, params, answer]) => {
  const { sent, receive } = open(OLDER, { elicitation: { action: "accept" } });
  receive({ id: "a", method, params });
  expect(sent).toMatchObject([{ id: "a", ...answer }]);
});

test("each pending call gets its answer, however many there are, and a flood does not", () => {
  const { session, sent, receive } = open(OLDER);
  for (let calls = 0; calls < 200; calls++) void session.ask({ method: "tools/call" });
  for (let id = 0; id < 1000; id++) receive({ id, method: "ping" });
  expect(sent.filter(({ result }) => result)).toHaveLength(264);
});

test("a server may cancel a subscription, and no other call", async () => {
  const { session, sent, notices, receive } = open(MODERN);
  const [listening, calling] = ["subscriptions/listen", "tools/call"].map((method) =>
    session.ask({ method }),
  );
  for (const requestId of [0, 1])
    receive({ method: "notifications/cancelled", params: { requestId } });
  receive({ id: 0, result: {} });
  receive({ id: 1, result: { isError: true } });
  expect((await listening).failure).toBeUndefined();
  expect((await calling).failure.kind).toBe("tool-error");
  expect([sent.length, notices]).toEqual([2, []]);
});
