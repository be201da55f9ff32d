import { endsWithEvent, isBuffered, type Shape, shapeOf, type Timing } from "./arrivals.ts";

type Cause = "compression" | "proxy" | "server" | "unknown";

/** One probe: its shape, and the timing behind it if it was a call. */
export interface Observation {
  shape: Shape;
  timing?: Timing | undefined;
  /** The headers came long before the events did. */
  hadEarlyHeaders?: boolean;
}

/** The same probe made in different ways. */
interface Experiment {
  /** As the official client sends it, offering gzip. */
  usual: Observation;
  identity?: Observation | undefined;
  /** To the server itself, with `--direct`. */
  direct?: Observation | undefined;
  isStdio?: boolean;
}

export const streams = (observation: Observation | undefined): boolean =>
  observation?.shape.kind === "live" || observation?.shape.kind === "delayed";

/** Two calls did the same work if they sent as many events, and their lengths are this close. */
const SAME_LENGTH_SHARE = 0.1;

/** Time stamps that span this share of the call were not written together. */
const SPREAD_SHARE = 0.25;

/** Its own timing cannot clear it: events that run one behind keep their spacing, and bursts may be the tool's. */
export const needsComparison = ({ shape, timing }: Observation): boolean =>
  timing !== undefined && !isBuffered(shape) && (shape.kind === "bursts" || endsWithEvent(timing));

/** The same call by a path that holds nothing stands in for time stamps. */
export function besideDirect<T extends Observation>(
  observation: T,
  direct: Observation | undefined,
): T {
  const { timing } = observation;
  const reference = direct?.timing;
  if (!timing || !reference || !needsComparison(observation)) return observation;
  const isSameWork =
    reference.eventsMs.length === timing.eventsMs.length &&
    Math.abs(reference.endMs / timing.endMs - 1) < SAME_LENGTH_SHARE;
  const stampsMs = [...reference.eventsMs, reference.endMs];
  return isSameWork ? { ...observation, shape: shapeOf({ ...timing, stampsMs }) } : observation;
}

/** Who holds events that were held, and the grounds for saying so. */
export function causeOf({ usual, identity, direct, isStdio }: Experiment): {
  cause: Cause;
  grounds: string;
} {
  if (isStdio) return { cause: "server", grounds: "On stdio only the server can hold them." };
  if (streams(identity)) {
    return {
      cause: "compression",
      grounds: "They stream with `Accept-Encoding: identity`, so compression holds them.",
    };
  }
  if (streams(direct))
    return { cause: "proxy", grounds: "They stream from --direct, so a proxy holds them." };
  if (direct && isBuffered(direct.shape)) {
    return { cause: "server", grounds: "The same happens at --direct, so the server holds them." };
  }
  const { timing, hadEarlyHeaders } = identity ?? usual;
  const stampsMs = timing?.stampsMs?.slice(0, timing.eventsMs.length);
  if (timing && stampsMs && stampsMs.length > 1) {
    const spreadMs = Math.max(...stampsMs) - Math.min(...stampsMs);
    if (spreadMs > SPREAD_SHARE * timing.endMs) {
      return {
        cause: "proxy",
        grounds: "Their time stamps are spread out, so something on the way holds them.",
      };
    }
    return {
      cause: "server",
      grounds: "Their time stamps show that the server sent them together.",
    };
  }
  if (timing && timing.splits > 0) {
    return {
      cause: "proxy",
      grounds:
        "The blocks end in the middle of an event, which is the sign of a buffer that empties when full.",
    };
  }
  if (hadEarlyHeaders) {
    return {
      cause: "server",
      grounds:
        "The headers came at once, which points at the server: a buffering proxy would have held those too.",
    };
  }
  return {
    cause: "unknown",
    grounds:
      "A proxy that holds events looks like a server that sends them late; --direct URL tells them apart.",
  };
}
