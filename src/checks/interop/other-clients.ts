import { callProblems } from "../../mcp/tools.ts";
import { reproduction } from "../advice/curl.ts";
import type { CheckContext } from "../harness/context.ts";
import type { ToolUse } from "../harness/plan.ts";
import type { ProtocolVariant } from "../harness/variants.ts";
import { replyOf, saying } from "../probes/echo.ts";
import type { Breakage } from "./breakage.ts";
import { disguised } from "./disguise.ts";
import { GARBLED, HABIT_GROUPS, type Habit } from "./habits.ts";
import { type Errand, isIndiscriminate, type Stop, type VisitReport, visit } from "./visit.ts";

/** Further visits, with a habit and without. No balancer's rotation fails just those that have it. */
const CONFIRMATION = [true, false, false, true];

export interface Acceptance {
  tried: number;
  refused: Breakage[];
  /** A failure that no habit explains, after which none can be blamed. */
  unexplained?: Stop;
}

/** Repeats an errand that worked for our own client, with the habits of others. */
export async function tryHabits(
  context: CheckContext,
  variant: ProtocolVariant,
  errand: Errand,
): Promise<Acceptance> {
  const visitWith = (habits: Habit[]) =>
    visit(context, variant, {
      ...errand,
      ...echoing(context, errand, habits.find(({ says }) => says)?.says),
      version: habits.find(({ version }) => version)?.version,
      headers: Object.assign({}, ...habits.map(({ headers }) => headers)),
      wrapLink: (link) => disguised(link, habits),
    });
  const found: Acceptance = { tried: 0, refused: [] };
  const byChance = (unexplained: Stop): Acceptance => ({ tried: 0, refused: [], unexplained });

  for (const whole of HABIT_GROUPS) {
    const group = whole.filter((habit) => applies(context, variant, habit));
    found.tried += group.length;
    const together = group.length > 0 ? (await visitWith(group)).stop : undefined;
    if (together === undefined) continue;
    if (isIndiscriminate(together.failure)) return byChance(together);
    const known = found.refused.length;
    for (const habit of group) {
      const alone = await visitWith([habit]);
      if (alone.stop === undefined) continue;
      for (const hasHabit of CONFIRMATION) {
        const { stop } = await visitWith(hasHabit ? [habit] : []);
        if (!isAlike(stop, hasHabit ? alone.stop : undefined)) return byChance(stop ?? alone.stop);
      }
      found.refused.push(refusal(context, habit, alone));
    }
    if (found.refused.length === known) return byChance(together);
  }
  return found;
}

/** The part of an errand that has the echo tool say a text, and listens for damage to it. */
function echoing(
  { tools }: CheckContext,
  { uses }: Errand,
  text: string | undefined,
): Partial<Errand> {
  if (text === undefined) return {};
  return {
    uses: uses.map((use) => (use === tools.echo ? saying(use, text) : use)),
    review(call) {
      const [detail] = GARBLED.exec(replyOf(call)) ?? [];
      return detail ? { kind: "expectation", reason: "it comes back garbled", detail } : undefined;
    },
  };
}

const isAlike = (a: Stop | undefined, b: Stop | undefined): boolean =>
  a?.step === b?.step && a?.failure.reason === b?.failure.reason;

/** What the user has fixed, every client of theirs is taken to send. */
function applies(
  { harness, tools }: CheckContext,
  variant: ProtocolVariant,
  habit: Habit,
): boolean {
  const { target } = harness.plan;
  const given = Object.keys(target.kind === "http" ? target.headers : {});
  if (given.some((name) => name.toLowerCase() in (habit.headers ?? {}))) return false;
  if (habit.version && target.protocol) return false;
  // A tool with rules for its argument may refuse other text, and be right.
  if (habit.says) return takesText(tools.echo, habit.says, variant);
  return habit.appliesTo?.(variant.protocol) ?? true;
}

const takesText = (echo: ToolUse | undefined, text: string, { tools = [] }: ProtocolVariant) =>
  echo !== undefined &&
  callProblems(echo.name, saying(echo, text).args, tools, undefined).problems.length === 0;

function refusal(context: CheckContext, habit: Habit, { probe, stop }: VisitReport): Breakage {
  const last = probe.recordings.findLast(({ request }) => request.method === "POST");
  const how = stop && `${stop.step} fails (${context.describe(stop.failure)})`;
  return {
    fault: habit.fault,
    clients: habit.clients,
    words: `The server refuses a client that ${habit.words}: ${how}.`,
    fix: [habit.fix, reproduction(context.harness, probe, last)],
  };
}
