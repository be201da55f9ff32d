import fc from "fast-check";
import { expect, test } from "vitest";
import { suspectsFor } from "../../src/checks/advice/fixes.ts";
import {
  acrossVariants,
  fail,
  gravest,
  notTested,
  pass,
  warn,
} from "../../src/checks/harness/judgement.ts";
import { corsProblems, metadataProblems, urlProblem } from "../../src/checks/judges/access.ts";
import { countSplits, shapeOf } from "../../src/checks/judges/arrivals.ts";
import { besideDirect, causeOf } from "../../src/checks/judges/buffering.ts";
import { judgeBystanders } from "../../src/checks/judges/company.ts";
import { cutOf, cutsAgree, keepAliveMsOf, settleFates } from "../../src/checks/judges/cuts.ts";
import { framingFault } from "../../src/checks/judges/framing.ts";
import { judgeConnection, judgeSessions, judgeSurvival } from "../../src/checks/judges/idle.ts";
import { replayFaults } from "../../src/checks/judges/replay.ts";
import { misroutingOf } from "../../src/checks/judges/routing.ts";
import { toolDifferences } from "../../src/checks/judges/tools.ts";

const PACED = [500, 1000, 1500, 2000];
const timing = (eventsMs, endMs, more) => ({ eventsMs, endMs, splits: 0, ...more });
const groupsOf = (size, everyMs, groups) =>
  Array.from({ length: size * groups }, (_, at) => everyMs * (1 + Math.floor(at / size)));

// biome-ignore format: a table
test.for([
  ["paced", timing(PACED, 2500), "live"],
  ["the last with the result", timing(PACED, 2001), "live"],
  ["a burst at the start, then work", timing([5, 6, 7], 2000), "live"],
  ["one hiccup", timing([500, 1490, 1500, 2000], 2500), "live"],
  ["a clock that is far off", timing(PACED, 2500, { stampsMs: PACED.map((ms) => ms + 9e6) }), "live"],
  ["held back by 200 ms", timing(groupsOf(3, 305, 7), 2200), "delayed"],
  ["all at the end", timing([2000, 2000, 2001], 2001), "held"],
  ["the first on time, the rest at the end", timing([10, 2000, 2000, 2000], 2000), "blocks"],
  ["whole pairs, with no lone event before them", timing(groupsOf(2, 1000, 3), 3100), "bursts"],
  ["whole pairs that were stamped apart", timing(groupsOf(2, 2000, 2), 4100, { stampsMs: [1000, 2000, 3000, 4000] }), "blocks"],
  ["whole pairs that were stamped together", timing(groupsOf(2, 1000, 3), 3100, { stampsMs: groupsOf(2, 1000, 3) }), "live"],
  ["starting and finished, around each step", timing([3, 700, 701, 1400, 1401, 2100, 2101, 2800], 2801), "live"],
  ["quick pairs that stop inside an event", timing(groupsOf(2, 200, 8), 1700, { splits: 7 }), "blocks"],
  ["each finished by the next", timing(PACED, 2000, { splits: 3 }), "one-behind"],
  ["later than their stamps", timing(PACED, 2000, { stampsMs: [0, 500, 1000, 1500, 2000] }), "one-behind"],
  ["no progress", timing([], 2000), "unclear"],
  ["a quick call", timing([99, 99, 99], 100), "unclear"],
  ["one event with the result", timing([2000], 2000), "unclear"],
])("arrivals: %s", ([, given, kind]) => expect(shapeOf(given).kind).toBe(kind));

// biome-ignore format: a table
test.for([
  ["whole events", [[0, "data: 1\n\n"], [500, "data: 2\r\n\r\n"], [1000, "data: 3\n\n"]], 0],
  ["an event in two quick reads", [[0, "data:"], [1, " 1\n\n"], [500, "data: 2\n\n"]], 0],
  ["comments", [[0, ": a\n"], [500, ": b\n"], [1000, "data: 1\n\n"]], 0],
  ["each ending held back", [[0, "data: 1"], [500, "\n\ndata: 2"], [1000, "\n\n"]], 2],
])("splits: %s", ([, reads, count]) =>
  expect(countSplits(reads.map(([atMs, text]) => ({ atMs, text })))).toBe(count));

const observation = (given, more) => ({ shape: shapeOf(given), timing: given, ...more });
const live = observation(timing(PACED, 2500));
const held = (more, rest) => observation(timing([2500, 2500, 2500], 2500, more), rest);

// biome-ignore format: a table
test.for([
  ["identity streams", { identity: live, direct: live }, "compression"],
  ["direct streams", { identity: held(), direct: live }, "proxy"],
  ["direct is held too", { identity: held(), direct: held() }, "server"],
  ["stamps are spread", { identity: held({ stampsMs: [0, 1000, 2000] }) }, "proxy"],
  ["stamps are together", { identity: held({ stampsMs: [7, 7, 8] }) }, "server"],
  ["bytes stop inside an event", { identity: held({ splits: 1 }) }, "proxy"],
  ["the headers came early", { identity: held({}, { hadEarlyHeaders: true }) }, "server"],
  ["stdio", { isStdio: true }, "server"],
  ["nothing tells", { identity: held() }, "unknown"],
])("cause: %s", ([, others, cause]) => expect(causeOf({ usual: held(), ...others }).cause).toBe(cause));

test.for([
  ["a gap earlier", timing([0, 500, 1000, 1500], 2000), "one-behind"],
  ["at the same times", timing(PACED, 2000), "live"],
  ["a call of another length", timing([0, 100, 200, 300], 900), "live"],
])("beside direct events that come %s", ([, direct, kind]) =>
  expect(besideDirect(observation(timing(PACED, 2000)), observation(direct)).shape.kind).toBe(kind),
);

const quiet = (fate, ageMs) => ({ fate, ageMs, silenceMs: ageMs, longestSilenceMs: 0 });
const busy = (fate, ageMs, silenceMs = 400, longestSilenceMs = 1000) => ({
  fate,
  ageMs,
  silenceMs,
  longestSilenceMs,
});
const twice = (hold) => [hold, hold];

// biome-ignore format: a table
test.for([
  ["quiet ones only", [...twice(quiet("cut", 60e3)), busy("delivers", 70e3)], { limit: "idle", cutAfterMs: 60e3, isRepeated: true }],
  ["all at one age", [...twice(quiet("cut", 30e3)), busy("cut", 30e3)], { limit: "total", cutAfterMs: 30e3 }],
  ["in spite of keep-alives", twice(busy("cut", 29e3, 14e3, 15e3)), { limit: "total", cutAfterMs: 29e3 }],
  ["at the first write after a deadline", [...twice(quiet("cut", 70e3)), busy("cut", 31e3, 1000)], { limit: "total", cutAfterMs: 31e3 }],
  ["an idle limit below a total one", [...twice(quiet("cut", 10e3)), busy("cut", 30e3)], { limit: "idle", cutAfterMs: 10e3 }],
  ["silence that follows an event", [...twice(busy("cut", 13e3, 10e3, 3000)), busy("delivers", 70e3)], { limit: "idle", cutAfterMs: 10e3 }],
  ["no busy one", twice(quiet("cut", 60e3)), { limit: "unknown", isUpperBound: false }],
  ["a busy one that ended too soon", [...twice(quiet("cut", 60e3)), busy("delivers", 5000)], { limit: "unknown" }],
  ["forgotten while quiet", [...twice(quiet("silent", 70e3)), busy("delivers", 70e3)], { limit: "idle", isUpperBound: true }],
  ["forgotten in traffic", [...twice(quiet("silent", 70e3)), busy("silent", 70e3, 50e3)], { limit: "total", cutAfterMs: 20e3 }],
  ["one of two", [quiet("cut", 9000), quiet("delivers", 70e3)], { isRepeated: false }],
])("cuts: %s", ([, holds, cut]) => expect(cutOf(holds)).toMatchObject(cut));

// biome-ignore format: a table
test.for([
  ["a limit", "total", [[0, 5000], [500, 5010]], true],
  ["an idle limit, after a late event on one", "idle", [[0, 5000], [500, 7000, 5010]], true],
  ["a restart", "total", [[0, 5000], [500, 4510]], false],
  ["a rolling restart", "total", [[0, 7000], [1000, 10_000]], false],
  ["one age, of streams that began together", "total", [[0, 5000], [5, 4995]], false],
  ["one stream", "total", [[0, 5000]], false],
])("cuts that agree: %s", ([, limit, cuts, agree]) => {
  const lifetimes = cuts.map(([startMs, ageMs, silenceMs = ageMs]) => ({ startMs, ageMs, silenceMs, fate: "cut" }));
  expect(cutsAgree(lifetimes, { limit })).toBe(agree);
});

test.for([
  [{ holdMs: 70_000, keepAliveMs: 15_000 }, "pass"],
  [{ holdMs: 70_000 }, "warn"],
  [{ holdMs: 10_000 }, "pass"],
  [{ holdMs: 10_000, isProven: false }, "warn"],
])("a stream that survived: %j", ([seen, status]) =>
  expect(judgeSurvival({ isProven: true, ...seen }).status).toBe(status),
);

test("whole events are never split, and well framed, however they are paced and their lines end", () => {
  const read = fc.tuple(fc.nat(500), fc.constantFrom('data: {"jsonrpc":"2.0"}', ": beat", "id: 1"));
  const property = fc.property(
    fc.array(read),
    fc.constantFrom("\n", "\r\n", "\r"),
    (paced, end) => {
      let atMs = 0;
      const reads = paced.map(([gapMs, line]) => {
        atMs += gapMs;
        return { atMs, text: line + end + end };
      });
      const text = reads.map((one) => one.text).join("");
      expect(countSplits(reads)).toBe(0);
      expect(framingFault({ mediaType: "text/event-stream", text, isFinal: true })).toBeUndefined();
    },
  );
  fc.assert(property, { seed: 1 });
});

test("a witness's loss alone is no cut", () =>
  expect(
    cutOf([quiet("delivers", 70e3), quiet("unproven", 70e3)], [busy("cut", 9000)]),
  ).toBeUndefined());

test.for([
  ["traffic still flows", [busy("unproven", 80e3)], "delivers"],
  ["traffic has stopped", [busy("unproven", 80e3, 50e3)], "silent"],
  ["its twin finished long ago", [quiet("unproven", 80e3), busy("delivers", 70e3)], "silent"],
  ["a quiet twin got through", [quiet("unproven", 80e3), quiet("delivers", 30e3)], "unproven"],
  ["its twin has just finished", [quiet("unproven", 80e3), busy("delivers", 79e3)], "unproven"],
])("an open call where %s", ([, holds, fate]) => expect(settleFates(holds)[0].fate).toBe(fate));

test.for([
  ["steady comments", [15e3, 30e3, 45e3], 50e3, 15e3],
  ["one, with the next not yet due", [15e3], 20e3, 15e3],
  ["a greeting", [5], 70e3, undefined],
  ["a slow greeting", [1500], 70e3, undefined],
])("keep-alives: %s", ([, timesMs, ageMs, intervalMs]) =>
  expect(
    keepAliveMsOf(
      timesMs.map((atMs) => ({ atMs, text: ": hi\n\n" })),
      ageMs,
    ),
  ).toBe(intervalMs),
);

test.for([
  [60_200, /default timeout of.*nginx/],
  [29_000, /API Gateway \(REST\)/],
  [42_000, /^$/],
])("suspects for a cut after %i ms", ([limitMs, words]) =>
  expect(suspectsFor(limitMs)).toMatch(words),
);

test.for([
  [{ wasReusable: true }, "pass"],
  [{ wasReusable: false }, "fail"],
  [{ closedAfterMs: 5 }, "warn"],
  [{ closedAfterMs: 2000 }, "warn"],
  [{ closedAfterMs: 2000, promisedMs: 2000 }, "warn"],
  [{ closedAfterMs: 4700 }, "warn"],
  [{ closedAfterMs: 4995 }, "pass"],
  [{ closedAfterMs: 6000, promisedMs: 5000 }, "pass"],
  [{ closedAfterMs: 10e3, promisedMs: 60e3 }, "warn"],
  [{ closedAfterMs: 60e3 }, "pass"],
])("an idle connection: %j", ([seen, status]) =>
  expect(judgeConnection({ holdMs: 70e3, ...seen }).status).toBe(status),
);

test.for([
  [[10e3, 70e3], [], "pass", undefined],
  [[10e3, 40e3], [62_500, 70e3], "fail", 50e3],
  [[640e3], [1000e3], "warn", 800e3],
  [[70e3], [10e3], "warn", undefined],
  [[], [], "not-tested", undefined],
])("sessions alive at %j and gone at %j", ([aliveMs, goneMs, status, cutAfterMs]) => {
  const judged = judgeSessions(
    [...aliveMs, ...goneMs].map((idleMs) => ({ idleMs, isAlive: aliveMs.includes(idleMs) })),
  );
  expect([judged.status, judged.evidence.cutAfterMs]).toEqual([status, cutAfterMs]);
});

const routing = (text) =>
  text?.split(" ").map((session) => [...session].map((mark) => mark === "."));
test.for([
  [{ alone: ".... ....", together: ". ." }, undefined],
  [{ alone: "X.X. .X.X" }, "per-request"],
  [{ alone: "XXXX ...." }, "per-session"],
  [{ alone: ".... ....", together: "X ." }, "colliding-ids"],
  [{ alone: "X.X. X.X.", withCookies: ".... ...." }, "needs-cookies"],
  [{ alone: "X.X. X.X.", withCookies: "X.X. ...." }, "per-request"],
  [{ alone: "X.X. ....", byConnection: "XXXX .... XXXX" }, "per-connection"],
  [{ alone: "X.X. ....", byConnection: "XXXX ..X." }, "per-request"],
])("routing %j", ([seen, pattern]) => {
  const routings = Object.entries(seen).map(([name, text]) => [name, routing(text)]);
  expect(misroutingOf(Object.fromEntries(routings))?.pattern).toBe(pattern);
});

// biome-ignore format: a table
test.for([
  [[1, 2, 3], [[1, 2, 3], [1, 2, 3]], { lost: 0, repeated: 0 }],
  [[1, 3], [[1, 2, 3], [1, 2, 3]], { lost: 1, repeated: 0 }],
  [[1, 1, 2], [[1, 2], [1, 2]], { lost: 0, repeated: 1 }],
  [[1, 1, 2], [[1, 1, 2], [1, 1, 2]], { lost: 0, repeated: 0 }],
  [[1, 9], [[1, 5], [1, 7]], { lost: undefined, repeated: 0 }],
])("replay of %j against %j", ([resumed, undisturbed, faults]) =>
  expect(replayFaults(resumed, undisturbed)).toEqual(faults));

const REPLY = '{"jsonrpc":"2.0","id":1,"result":{}}';
test.for([
  ["application/json", REPLY, true, undefined],
  ["text/event-stream", `data: ${REPLY}\r\n\r\n`, true, undefined],
  ["text/event-stream", `data: ${REPLY}\n`, false, undefined],
  ["text/event-stream", `data: ${REPLY}\n`, true, "unterminated-event"],
  ["text/plain", REPLY, true, "content-type"],
  ["application/json", `data: ${REPLY}\n\n`, true, "content-type"],
])("framing of %s %j, final: %s", ([mediaType, text, isFinal, fault]) =>
  expect(framingFault({ mediaType, text, isFinal })?.evidence.fault).toBe(fault),
);

test("tools differ by name or by arguments, and not by the dress of a schema", () => {
  const tool = (name, properties) => ({ name, inputSchema: { properties } });
  const these = [tool("same", { a: {} }), tool("changed", { a: {} }), tool("gone")];
  const those = [tool("same", { a: { title: "A" } }), tool("changed", { b: {} }), tool("new")];
  expect(toolDifferences(these, those)).toEqual(["changed", "gone", "new"]);
});

const PUBLIC = new URL("https://mcp.example.com/v1/mcp");
test.for([
  ["https://login.example.com", /^$/],
  ["http://login.example.com", /plain HTTP/],
  ["https://keycloak:8443", /internal host/],
  ["https://10.0.0.7", /internal host/],
  ["/relative", /not a URL/],
])("a server that names %s", ([url, problem]) =>
  expect(urlProblem("it", url, PUBLIC) ?? "").toMatch(problem),
);

test.for([
  ["https://mcp.example.com/v1/mcp", 0],
  ["https://mcp.example.com", 0],
  ["https://mcp.example.com/v", 1],
  ["http://mcp.example.com/v1/mcp", 1],
])("metadata for the resource %s", ([resource, problems]) =>
  expect(
    metadataProblems({ resource, authorization_servers: ["https://login.example.com"] }, PUBLIC),
  ).toHaveLength(problems),
);

test.for([
  [{}, /^$/],
  [{ "allow-origin": "https://other.example.com" }, /does not allow the origin/],
  [{ "allow-methods": "GET, POST" }, /method DELETE/],
  [{ "allow-headers": "*" }, /does not allow authorization$/],
  [{ "expose-headers": "etag" }, /do not expose mcp-session-id/],
])("cors with %j", ([changed, problems]) => {
  const requestHeaders = ["authorization", "mcp-session-id"];
  const needs = {
    origin: "https://app.example.com",
    methods: ["DELETE"],
    requestHeaders,
    exposedHeaders: ["mcp-session-id"],
  };
  const sound = {
    "allow-origin": "*",
    "allow-methods": "*",
    "allow-headers": "Authorization, *",
    "expose-headers": "Mcp-Session-Id",
  };
  const headers = Object.entries({ ...sound, ...changed }).map(([name, value]) => [
    `access-control-${name}`,
    value,
  ]);
  const exchange = { status: 204, headers: new Map(headers) };
  expect(corsProblems(needs, exchange, exchange).join()).toMatch(problems);
});

test.for([
  [
    ["2 s", "900 ms"].map((time) => fail(`Cut after ${time}.`, { limit: "idle" })),
    "fail",
    "Cut after 2 s.",
  ],
  [[pass("Fine."), fail("Cut.")], "fail", "[old] Cut."],
  [[fail("HTTP 400."), fail("HTTP 500.")], "fail", "[new] HTTP 400. [old] HTTP 500."],
  [[notTested("No tool."), pass("Fine.")], "not-tested", "[new] No tool."],
  [[pass("Quick."), [pass("Quick."), pass("Kept.")]], "pass", "[new, old] Quick. [old] Kept."],
  [[undefined, warn("Slow.")], "warn", "[old] Slow."],
])("two eras make one finding: %#", ([judgements, status, summary]) =>
  expect(acrossVariants([{ label: "new" }, { label: "old" }], judgements)).toMatchObject({
    status,
    summary,
  }),
);

test("each fault keeps its fix, and one seen twice gives it once", () => {
  const found = (fault, fix) => fail("Wrong.", { fault }, fix);
  expect(
    gravest([found("a", "Do A."), found("b", "Do B."), found("a", "Do A again.")]).fix,
  ).toEqual([{ text: "Do A." }, { text: "Do B." }]);
});

// biome-ignore format: a table
test.for([
  ["quick answers", 2000, { waitsMs: [5, 9, 7] }, undefined],
  ["one hiccup", 2000, { waitsMs: [5, 600, 7] }, undefined],
  ["a wait for the whole call", 2000, { waitsMs: [1400] }, "fail"],
  ["a wait for each step", 2000, { waitsMs: [400, 400, 400] }, "fail"],
  ["one long wait in a longer call", 30_000, { waitsMs: [5, 2000, 7] }, "fail"],
  ["a path too slow for so short a call", 2000, { usualMs: 400, waitsMs: [1400] }, "not-tested"],
  ["a wait during our own stall", 2000, { waitsMs: [], spoiltMs: 1900 }, "not-tested"],
  ["a wait that our own stall covers only in part", 2000, { waitsMs: [1400], spoiltMs: 400 }, "fail"],
  ["a wait that is long only with our own stalls", 2000, { waitsMs: [700], spoiltMs: 700 }, "not-tested"],
])("another client's pings beside a slow call: %s", ([, callMs, seen, status]) => {
  const bystanders = [{ isCaller: false, request: "ping", usualMs: 5, spoiltMs: 0, ...seen }];
  expect(judgeBystanders({ callMs, bystanders }, "work")?.status).toBe(status);
});
