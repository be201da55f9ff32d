import { StartError } from "../core/start-error.ts";
import type { Survey } from "../load/survey.ts";
import type { Target } from "../mcp/target.ts";
import type { Plan } from "../scenario/plan.ts";

export interface Surveyed {
  plan: Plan;
  found: Survey;
}

/**
 * Sides that differ in transport, moved to a revision that all of them speak, so that only the
 * transport differs. They stay as they are if there is none, or if the user has fixed one.
 */
export async function onOneRevision(
  sides: Surveyed[],
  look: (plan: Plan) => Promise<Survey>,
): Promise<Surveyed[]> {
  const infos = sides.map(({ found }) => found.info);
  const versions = new Set(infos.map(({ protocolVersion }) => protocolVersion));
  if (new Set(infos.map(({ transport }) => transport)).size < 2 || versions.size < 2) return sides;
  // Each side has named its newest, so only the oldest of those can be shared.
  const [protocol] = [...versions].sort();
  const moved: Surveyed[] = [];
  for (const side of sides) {
    const { plan, found } = side;
    if (found.info.protocolVersion === protocol) moved.push(side);
    else if (plan.target.protocol !== undefined) return sides;
    else {
      const pinned = { ...plan, target: withProtocol(plan.target, protocol) };
      const again = await look(pinned).catch((error) => {
        if (!(error instanceof StartError)) throw error;
      });
      if (again?.info.transport !== found.info.transport) return sides;
      moved.push({ plan: pinned, found: again });
    }
  }
  return moved;
}

const withProtocol = (target: Target, protocol: string | undefined): Target => ({
  ...target,
  protocol,
  perClient: target.perClient?.map((one) => ({ ...one, protocol })),
});
