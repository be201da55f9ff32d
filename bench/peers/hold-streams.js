// The process's resident memory once a soak has its streams open.
import { soak } from "../../dist/index.js";

const { url, streams } = JSON.parse(process.argv[2]);
let rss;
const onProgress = ({ kind }) => {
  if (kind === "tick") rss = process.memoryUsage.rss();
};
const target = { url, transport: "legacy-sse" };
const result = await soak(
  { target, load: { clients: 1, rate: 1, duration: "5s", streams } },
  { onProgress },
);
console.log(JSON.stringify({ rss, open: result.snapshot.streams.open.at(-1)[1] }));
