// autocannon doing our work: a unique id for each call, and every reply parsed and checked.

import autocannon from "autocannon";
import { measureAfterWarmup } from "./meter.js";
import { body, HEADERS, isSuccess } from "./request.js";

const options = JSON.parse(process.argv[2]);
const { url, clients, warmupS, measuredS, rate, message, allFail = false } = options;
let lastId = 0;
const tally = { ok: 0, failed: 0 };

const request = {
  setupRequest(next, context) {
    context.id = ++lastId;
    next.body = body(context.id, message);
    return next;
  },
  onResponse(status, text, context) {
    if ((status === 200 && isSuccess(text, context.id)) !== allFail) tally.ok++;
    else tally.failed++;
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

await measureAfterWarmup(tally, { warmupS, measuredS });
