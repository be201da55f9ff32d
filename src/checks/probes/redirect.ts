import type { Recording } from "../../http/recording.ts";
import type { CheckContext } from "../harness/context.ts";

/** The first POST, sent again and not followed, if it is redirected in a way that turns it into a GET. */
export async function lossyRedirect({
  detection: { first },
  harness,
}: CheckContext): Promise<Recording | undefined> {
  const post = first.recordings.find(({ request }) => request.method === "POST");
  if (!first.notices.redirect || !post || first.recordings[0] !== post) return undefined;
  const recording = await harness.fetch(first, { ...post.request, redirects: Infinity });
  const status = recording.end?.failure?.status;
  return status === 301 || status === 302 ? recording : undefined;
}
