// What reading a scenario's data costs, apart from starting Node.
import { toPlan } from "../../dist/scenario/scenario.js";

const before = { cpu: process.cpuUsage(), rss: process.memoryUsage.rss() };
toPlan(JSON.parse(process.argv[2]));
const { user, system } = process.cpuUsage(before.cpu);
console.log(
  JSON.stringify({
    cpuMs: (user + system) / 1000,
    bytes: process.resourceUsage().maxRSS * 1024 - before.rss,
  }),
);
