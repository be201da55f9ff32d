import { metadataPlaces } from "../../auth/addresses.ts";
import { valueAt } from "../../core/json.ts";
import { bearerParameters } from "../../http/challenge.ts";
import { pathOf } from "../../http/route.ts";
import type { HttpTarget } from "../../http/target.ts";
import { parseReceived } from "../../io/nesting.ts";
import { maskUrl } from "../../secrets/urls.ts";
import type { Harness } from "../harness/harness.ts";
import { issuerProblems, metadataProblems, urlProblem } from "../judges/access.ts";

/**
 * What is wrong with the documents that lead a client to its login, or undefined if there are none.
 * Only the target's own origin is contacted. The URLs that it names elsewhere are read, not visited.
 */
export async function loginProblems(
  harness: Harness,
  anonymous: HttpTarget,
  challenge: string,
): Promise<string[] | undefined> {
  const url = new URL(anonymous.url);
  const read = async (address: string | URL) => {
    const { status, text } = await harness.fetch(await harness.probe({ target: anonymous }), {
      method: "GET",
      path: pathOf(new URL(address)),
      headers: ["accept", "application/json"],
    });
    return status === 200 ? parseReceived(text) : undefined;
  };
  const ofIssuer = async ({ origin, pathname }: URL) => {
    const address = `${origin}/.well-known/oauth-authorization-server${pathname.replace(/\/$/, "")}`;
    const document = origin === url.origin ? await read(address) : undefined;
    return valueAt(document, ["issuer"]) === undefined ? undefined : issuerProblems(document, url);
  };

  const named = bearerParameters(challenge).get("resource_metadata");
  const problem = named === undefined ? undefined : urlProblem("resource_metadata", named, url);
  if (problem !== undefined) return [problem];
  const place = named === undefined ? undefined : new URL(named);
  if (place && place.origin !== url.origin)
    return place.hostname === url.hostname
      ? [`resource_metadata names another port (${maskUrl(place)})`]
      : [];
  for (const address of place ? [place] : metadataPlaces(url)) {
    const document = await read(address);
    if (document === undefined) continue;
    const problems = metadataProblems(document, url);
    if (problems.length > 0) return problems;
    return (await ofIssuer(new URL(String(valueAt(document, ["authorization_servers", 0]))))) ?? [];
  }
  // Revision 2025-03-26 has no resource metadata: the server is its own issuer.
  return place
    ? [`${maskUrl(place)} gives no JSON to a client without credentials`]
    : ofIssuer(new URL(url.origin));
}
