import { script, show } from "../harness.js";

export const title = "10,000 quiet legacy SSE clients";

export async function measure(origin) {
  const hold = (streams) => script("peers/hold-streams.js", { url: `${origin}/sse`, streams });
  const [few, many] = [await hold(1), await hold(10_001)];
  show("streams open at the end", many.open, { atLeast: 10_001 });
  show("added resident memory for each", (many.rss - few.rss) / 10_000 / 1024, {
    atMost: 15,
    unit: " KB",
  });
}
