// `check` must fail exactly where an official client cannot connect, list or call.
// ORACLE_BENDS=10000 tries every bend, and ORACLE_SEED takes another sample.
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { inLanes } from "../../src/core/waiting.ts";
import { check } from "../../src/index.ts";
import { python } from "../support/python.js";
import { HANDSHAKE, MODERN, startBendable } from "./bendable-server.js";
import { chosenBends, fieldBends } from "./bends.js";
import { startPythonClient, typescript1, typescript2 } from "./official-clients.js";

const { CI, ORACLE_BENDS = CI ? 300 : 60, ORACLE_SEED = 1 } = process.env;
const LANES = 24;
/** A client that drops a reply waits out its timeout. A disagreement is tried again, with more time. */
const [BRIEF_MS, PATIENT_MS] = [2000, 5000];

/** Where `check` is stricter on purpose. docs/interop.md lists them. */
const EXCEPTIONS = [
  /^notifications\/initialized: status 200/,
  /list: result nextCursor = "/,
  /an event that is not JSON|an id that is text/,
];

// The official clients print each format that they do not know.
vi.spyOn(console, "warn").mockImplementation(() => {});

function sampleOf(all, count) {
  const length = Math.min(all.length, count);
  const some = fc.shuffledSubarray(all, { minLength: length, maxLength: length });
  return fc.sample(some, { seed: Number(ORACLE_SEED), numRuns: 1 })[0];
}

function bendsOf(era) {
  const chosen = sampleOf(chosenBends(era), Number(ORACLE_BENDS));
  return [...chosen, ...sampleOf(fieldBends(era), ORACLE_BENDS - chosen.length)];
}

async function firstProblem(clients, ...attempt) {
  for (const client of clients) {
    const problem = await client(...attempt);
    if (problem !== undefined) return problem;
  }
}

/** Tries each bend with `check` and with each client, and gives those on which they disagree. */
async function disagreements(era, clients) {
  const { urlFor } = await startBendable();
  const compare = async (bend, timeoutMs) => {
    const url = urlFor(era, bend);
    const [{ verdict, findings }, problem] = await Promise.all([
      check({
        target: { url, transport: "streamable-http" },
        only: ["connect", "interop"],
        tool: "work",
      }),
      firstProblem(clients, url, timeoutMs, era),
    ]);
    const isBroken = problem !== undefined;
    const isExcepted = !isBroken && EXCEPTIONS.some((one) => one.test(bend?.name));
    const said = findings.map(({ id, status, summary }) => `${id} ${status}: ${summary}`);
    const agrees = isBroken ? verdict === "fail" : verdict === "pass" || isExcepted;
    return { name: bend?.name, isBroken, agrees, said, problem };
  };
  expect(await compare(undefined, 60_000)).toMatchObject({ isBroken: false, agrees: true });

  const bends = bendsOf(era);
  const doubtful = [];
  let broken = 0;
  await inLanes(LANES, bends, async (bend) => {
    const { agrees, isBroken } = await compare(bend, BRIEF_MS);
    if (!agrees) doubtful.push(bend);
    if (isBroken) broken++;
  });
  const confirmed = [];
  await inLanes(LANES / 4, doubtful, async (bend) =>
    confirmed.push(await compare(bend, PATIENT_MS)),
  );
  console.info(`${era}: ${bends.length} bends, of which ${broken} break a client`);
  expect(Math.min(broken, bends.length - broken)).toBeGreaterThan(bends.length / 5);
  return confirmed.filter(({ agrees }) => !agrees);
}

test("on 2026-07-28, check fails where the 2.x client does", { timeout: 600_000 }, async () => {
  expect(await disagreements(MODERN, [typescript2])).toEqual([]);
});

test("on 2025-11-25, check fails where a TypeScript or the Python client does", {
  timeout: 600_000,
}, async (context) => {
  const clients = [typescript1, typescript2, startPythonClient(python(context))];
  expect(await disagreements(HANDSHAKE, clients)).toEqual([]);
});
