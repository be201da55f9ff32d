import { bottleneck, wholeOf } from "../causes/bottleneck.ts";
import type { Finding } from "../core/finding.ts";
import { measure } from "../load/measure.ts";
import type { CapacityStep } from "../result/study-schemas.ts";
import type { Watch } from "../scenario/plan.ts";
import type { Source } from "../soak/sources/readings.ts";
import { cannotRead, ResourceWatch } from "../soak/sources/resource-watch.ts";
import { describeLevel, levelOf } from "./scale.ts";

/** A step at this share of the breaking level, or less, shows the server at ease. */
const CALM_SHARE = 0.7;

/** As `measure`, and each run has its readings of the server. `simulated` sources live on this thread. */
export function measureWatching(
  watch: Watch,
  warn: (finding: Finding) => void,
  simulated?: Source[],
): typeof measure {
  const warned = new Set<string>();
  return async (plan, options) => {
    const resources = new ResourceWatch(plan, watch, simulated);
    try {
      const run = await measure(plan, {
        ...options,
        // Reading the server must delay no call.
        ownThread: simulated === undefined,
        onStart(peek) {
          options.onStart?.(peek);
          resources.start(performance.now() + plan.load.warmupMs, (resource) => {
            if (!warned.has(resource.source)) warn(cannotRead(resource));
            warned.add(resource.source);
          });
        },
        onEnd: () => resources.endOfLoad(),
      });
      if (!options.signal?.aborted) await resources.readLast();
      return { ...run, snapshot: { ...run.snapshot, resources: resources.snapshot() } };
    } finally {
      resources.stop();
    }
  };
}

/** What was saturated in the step that broke. */
export function bottleneckAt(broken: CapacityStep, steps: CapacityStep[]): Finding[] {
  const { snapshot } = broken.run;
  if (snapshot.resources === undefined) return [];
  const [lightest] = steps
    .filter((step) => step.held && levelOf(step) <= CALM_SHARE * levelOf(broken))
    .sort((a, b) => levelOf(a) - levelOf(b));
  const calm = lightest && wholeOf(lightest.run.snapshot);
  return [bottleneck(`At ${describeLevel(broken)}`, wholeOf(snapshot), calm)];
}
