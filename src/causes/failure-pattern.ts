// What the failures share. Each kind of failure is tested against each trait, and the best one is named.
import type { Finding } from "../core/finding.ts";
import { sum } from "../core/numbers.ts";
import { counted, formatCount, formatMs } from "../core/units.ts";
import { QUIET_MS } from "../metrics/outages.ts";
import type { Snapshot } from "../metrics/snapshot.ts";
import { ARGUMENT, type Bin, type Fate, pooled } from "../metrics/traits.ts";
import {
  bestSplit,
  type Count,
  countBetween,
  countOf,
  type Split,
  splitAt,
  type TraitCounts,
} from "./split.ts";
import { type Case, SUSPECTS } from "./suspects.ts";

/** Fewer failures share anything by chance. */
const LEAST_FAILURES = 3;
/** Failures that come together share much besides, so a trait must explain this much more than the moment. */
const OVER_THE_MOMENT = { usual: 1.25, rising: 0.8 };
/** What a reader takes in. */
const MAX_PATTERNS = 3;

/** A restart that has a finding of its own. */
export interface KnownRestart {
  id: string;
  fromMs: number;
  toMs: number;
  cutAtOnce: number;
}

type Name = keyof typeof SUSPECTS;
/** The calls or the handshakes that failed in one way, step by step. */
type Group = [Fate, ...Fate[]];

type Pattern = NonNullable<ReturnType<typeof describe>>;

/** That of the commonest failures first, and each cause once. */
export function failurePatterns(snapshot: Snapshot, restarts: KnownRestart[]): Pattern[] {
  return groupsOf(snapshot.outcomes ?? [])
    .flatMap((group) => {
      const [name, found] = explain(group, snapshot) ?? [];
      return (name && found && describe(name, found, restarts)) ?? [];
    })
    .filter(({ cause }, at, all) => all.findIndex((one) => one.cause === cause) === at)
    .slice(0, MAX_PATTERNS);
}

/** It explains, and leaves the verdict to others. With no clear pattern there is no finding. */
export function patternFinding(patterns: Pattern[]): Finding | undefined {
  const fixes = patterns.flatMap(({ fix }) => fix ?? []);
  return (
    patterns[0] && {
      id: "failure-pattern",
      status: "warn",
      summary: patterns.map(({ sentence }) => sentence).join(" "),
      evidence: {
        cause: patterns[0].cause,
        patterns: patterns.map(({ sentence, fix, ...figures }) => figures),
      },
      ...(fixes.length > 0 && { fix: fixes.join("\n") }),
    }
  );
}

const failuresIn = (group: Group): number =>
  sum(group.map(({ bins }) => countOf(bins.moment ?? [])));

/** The commonest first. */
function groupsOf(outcomes: Fate[]): Group[] {
  const groups = new Map<string, Group>();
  for (const one of outcomes.filter(({ kind }) => kind !== undefined)) {
    const key = `${one.step === undefined} ${one.kind} ${one.status}`;
    groups.set(key, [one, ...(groups.get(key) ?? [])]);
  }
  return [...groups.values()]
    .filter((group) => failuresIn(group) >= LEAST_FAILURES)
    .sort((a, b) => failuresIn(b) - failuresIn(a));
}

function explain(group: Group, snapshot: Snapshot): [Name, Case] | undefined {
  const tried = leadsOf(group, snapshot).map((lead) => ({
    ...lead,
    split: bestSplit(lead.samples, SUSPECTS[lead.name].shape),
  }));
  const ofMoment = tried.find(({ name }) => name === "moment")?.split?.evidence ?? 0;
  const [clearest] = tried
    .flatMap(({ name, split, caseOf }) => {
      const { fits, rises } = SUSPECTS[name];
      const best = split?.isClear && caseOf(split);
      if (!best || !fits(best)) return [];
      const bar = name === "moment" ? 1 : OVER_THE_MOMENT[rises ? "rising" : "usual"];
      const weight = best.evidence / bar;
      return weight >= ofMoment ? [{ name, best, weight }] : [];
    })
    .sort((a, b) => b.weight - a.weight);
  if (clearest) return [clearest.name, clearest.best];
  for (const { name, samples, caseOf } of tried) {
    const { shape, fits, isTelltale } = SUSPECTS[name];
    if (isTelltale === undefined) continue;
    const failed = samples.flatMap((sample) => sample.failed);
    const to = shape === "from" ? Infinity : highest(failed);
    const all = caseOf(splitAt(samples, lowest(failed), to));
    if (all.inside.failed >= LEAST_FAILURES && fits(all) && isTelltale(all)) return [name, all];
  }
  return undefined;
}

interface Lead {
  name: Name;
  samples: TraitCounts[];
  caseOf(split: Split): Case;
}

/** Each trait that these failures have, in the order of the suspects. */
function leadsOf(group: Group, { outcomes = [], instances, startedAt }: Snapshot): Lead[] {
  const [{ kind = "http", status, step }] = group;
  const successes = outcomes.filter((one) => one.kind === undefined);
  const okOf = ({ step }: Fate, trait: string) =>
    successes.find((one) => one.step === step)?.bins[trait] ?? [];
  const binsOf = (some: Fate[], trait: string) => some.flatMap(({ bins }) => bins[trait] ?? []);
  const replies = group.flatMap((one) => okOf(one, "reply-size"));
  const calls = outcomes.filter((one) => one.step !== undefined);

  const lead = (
    name: Name,
    trait: string,
    samples: TraitCounts[],
    nameAt: (value: number) => string,
  ) => ({
    ...{ name, samples },
    caseOf(split: Split): Case {
      const fromThere = (some: Fate[]) => countBetween(binsOf(some, trait), split.least, Infinity);
      const ok = fromThere(calls.filter((one) => one.kind === undefined));
      return {
        ...{ ...split, kind, status, startedAt, isHandshake: step === undefined },
        name: nameAt(split.least),
        mostOk: highest(binsOf(successes, trait)),
        leastOk: lowest(samples.flatMap((sample) => sample.ok)),
        callsFromThere: { ok, failed: fromThere(calls) - ok },
        replyBytes: {
          least: lowest(replies),
          most: highest(replies),
          mostOfAny: highest(binsOf(successes, "reply-size")),
        },
      };
    },
  });

  const traits = [...new Set(group.flatMap(({ bins }) => Object.keys(bins)))];
  const leads = traits.flatMap((trait) => {
    const name = trait.startsWith(ARGUMENT) ? "argument" : trait;
    if (!Object.hasOwn(SUSPECTS, name)) return [];
    const { isEven = false } = SUSPECTS[name as Name];
    const samples = group.map((one) => ({
      failed: one.bins[trait] ?? [],
      ok: okOf(one, trait),
      isEven,
    }));
    const isAboutAll = name !== "argument" || 2 * countOf(binsOf(group, trait)) > failuresIn(group);
    return isAboutAll
      ? [lead(name as Name, trait, samples, () => trait.slice(ARGUMENT.length))]
      : [];
  });

  // Instances have figures of their own, by kind. They are numbered to make a trait.
  const named = instances.filter(({ answered }) => answered !== undefined);
  const perInstance = (counts: number[]) =>
    counts.flatMap((count, at): Bin[] => (count > 0 ? [[at, at, count]] : []));
  const failed = perInstance(named.map(({ failures }) => failures[kind]?.count ?? 0));
  const ok = perInstance(named.map((one) => one.ok));
  const areThese = Math.abs(countOf(failed) / failuresIn(group) - 1) < 0.2;
  if (step !== undefined && areThese)
    leads.push(
      lead("instance", "instance", [{ failed, ok, isEven: true }], (at) => named[at]?.name ?? ""),
    );
  const order = Object.keys(SUSPECTS);
  return leads.sort((a, b) => order.indexOf(a.name) - order.indexOf(b.name));
}

const lowest = (bins: Bin[]): number => pooled(bins)[0]?.[0] ?? -1;
const highest = (bins: Bin[]): number => bins.reduce((top, [, most]) => Math.max(top, most), -1);

function describe(name: Name, found: Case, restarts: KnownRestart[]) {
  const { kind, status, least, most, inside, outside, isHandshake, isExact } = found;
  const { claim, where, fix, cause = name } = SUSPECTS[name].words(found);
  const figures = { cause, kind, status, least, most, failed: Math.round(inside.failed) };
  const restart = restarts.find(
    ({ fromMs, toMs }) => name === "moment" && least < toMs + QUIET_MS && most > fromMs - QUIET_MS,
  );
  // A restart's own finding has the rest, and the fix.
  if (restart) {
    const { id, cutAtOnce, fromMs } = restart;
    const sentence = `${counted(cutAtOnce, "call")} were cut at one instant, ${formatMs(fromMs)} into the run, as by a restart that does not drain (${id}).`;
    return cutAtOnce >= LEAST_FAILURES ? { ...figures, sentence, fix: undefined } : undefined;
  }
  const how = status ? `with HTTP ${status}` : `as ${kind}`;
  const share = ({ failed, ok }: Count, noun: string) =>
    `${formatCount(failed)} of ${isExact ? "" : "about "}${counted(Math.round(failed + ok), noun)}`;
  const others = outside.failed + outside.ok >= 1 ? `, against ${share(outside, "other")}` : "";
  const sentence = `${claim}. ${share(inside, isHandshake ? "handshake" : "call")} ${where} failed ${how}${others}.`;
  return { ...figures, sentence, fix };
}
