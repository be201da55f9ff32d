// autocannon doing our work: a unique id for each call, and every reply parsed and checked.
import autocannon from "autocannon";
import { body, HEADERS, isSuccess } from "./request.js";

const { url, clients, warmupS, measuredS, rate, allFail = false } = JSON.parse(process.argv[2]);
let lastId = 0;
let ok = 0;
let failed = 0;

const request = {
  setupRequest(next, context) {
    context.id = ++lastId;
    next.body = body(context.id);
    return next;
  },
  onResponse(status, text, context) {
    if ((status === 200 && isSuccess(text, context.id)) !== allFail) ok++;
    else failed++;
  },
};
const duration = warmupS + measuredS + 1;
void autocannon({
  url,
  connections: clients,
  overallRate: rate,
  duration,
  method: "POST",
  headers: HEADERS,
  requests: [request],
});

setTimeout(() => {
  const [okBefore, cpuBefore] = [ok, process.cpuUsage()];
  setTimeout(() => {
    const { user, system } = process.cpuUsage(cpuBefore);
    console.log(JSON.stringify({ calls: ok - okBefore, failed, cpuMs: (user + system) / 1000 }));
    process.exit();
  }, measuredS * 1000);
}, warmupS * 1000);
