import { tokenSourceFor } from "../auth/token-sources.ts";
import type { Failure } from "../core/failure.ts";
import { StartError } from "../core/start-error.ts";
import { unlessAborted } from "../core/waiting.ts";
import { adviceFor } from "../mcp/advice.ts";
import { Detector, type OpenSession } from "../mcp/detect.ts";
import { type EndpointOptions, openEndpoint } from "../mcp/endpoint.ts";
import type { Target } from "../mcp/target.ts";
import { addressOf } from "../result/masking.ts";

export interface Preflight {
  target: Target;
  contact: OpenSession;
  detector: Detector;
  /** How long making contact took. */
  contactMs: number;
  refusal(what: string, failure: Failure): StartError;
}

/** Makes contact with a target for the length of a job, or says why it cannot. */
export async function withPreflight<T>(
  target: Target,
  options: EndpointOptions,
  signal: AbortSignal | undefined,
  job: (preflight: Preflight) => Promise<T>,
): Promise<T> {
  const refusal = (what: string, failure: Failure) =>
    new StartError(
      `${what} ${addressOf(target)}: ${options.secrets.describe(failure)}\n${adviceFor(failure, target)}`,
    );
  const endpoint = await unlessAborted(signal, openEndpoint(target, { ...options, signal }));
  if (endpoint === undefined) throw signal?.reason;
  const detector = new Detector(endpoint);
  const detect = async () => {
    const tokens = target.kind === "http" && target.auth && tokenSourceFor(target, target.auth);
    const offered = tokens ? tokens.header : "";
    const first = await detector.detect();
    if (!tokens || first.failure?.status !== 401) return first;
    // A token kept from an earlier job may have been revoked since.
    return tokens.lend(offered).then(
      () => detector.detect(),
      () => first,
    );
  };
  const meet = async () => {
    const startMs = performance.now();
    const { value: contact, failure } = await detect();
    if (failure !== undefined) throw refusal("Cannot reach", failure);
    return {
      done: await job({
        target,
        contact,
        detector,
        contactMs: performance.now() - startMs,
        refusal,
      }),
    };
  };
  const outcome = await unlessAborted(signal, meet()).finally(() =>
    detector.close().then(endpoint.close),
  );
  if (outcome === undefined) throw signal?.reason;
  return outcome.done;
}
