import { untilRouted } from "../../mcp/detect.ts";
import { ping } from "../../mcp/listen.ts";
import { isModern } from "../../mcp/protocol.ts";
import { abilitiesOf } from "../../transport/all.ts";
import { reproduction } from "../advice/curl.ts";
import type { CheckContext, ProbeClient } from "../harness/context.ts";
import { exchangeOf, streamOf } from "../harness/traffic.ts";
import type { Breakage } from "./breakage.ts";

/** A proxy may hold the headers of a quiet stream for ever, and a refusal comes sooner than this. */
const STREAM_HEADERS_MS = 1000;

/** What clients do on a new session besides their work: they open its stream, ping, and set the log level. */
export async function settleIn(context: CheckContext, client: ProbeClient): Promise<Breakage[]> {
  if (isModern(client.protocol)) return [];
  client.session.transport.listen?.();
  const found = [await pinging(context, client), await settingLogLevel(context, client)];
  if (abilitiesOf(client.protocol).hasReplyStreams)
    await context.harness.until(STREAM_HEADERS_MS, () => streamOf(client)?.status);
  return found.filter((one) => one !== undefined);
}

async function pinging(context: CheckContext, client: ProbeClient): Promise<Breakage | undefined> {
  const { failure } = await untilRouted(() => ping(client));
  if (failure?.kind !== "rpc-error") return undefined;
  const words = `\`ping\` is refused (${context.describe(failure)}), so a client that pings takes the server for dead.`;
  return { fault: "ping", clients: [], words, fix: "Answer `ping` with an empty result." };
}

async function settingLogLevel(
  context: CheckContext,
  client: ProbeClient,
): Promise<Breakage | undefined> {
  if (!client.offersLogging) return undefined;
  const ask = () =>
    untilRouted(() =>
      client.session.ask({ method: "logging/setLevel", params: { level: "info" } }),
    );
  // One failure may be chance.
  const call = (await ask()).failure && (await ask());
  const failure = call?.failure;
  if (!call || (failure?.kind !== "rpc-error" && failure?.kind !== "http")) return undefined;
  return {
    fault: "log-level",
    // It goes on after a JSON-RPC error, and disconnects after an HTTP one.
    clients: failure.status === undefined ? [] : ["vscode"],
    words: `The server declares \`logging\`, and refuses \`logging/setLevel\` (${context.describe(failure)}).`,
    fix: [
      "Answer it with an empty result, or drop the capability.",
      reproduction(context.harness, client, exchangeOf(client, call)),
    ],
  };
}
