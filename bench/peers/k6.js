// k6 doing our work, in a closed loop or, given a rate, an open one.
import exec from "k6/execution";
import http from "k6/http";
import { body, HEADERS, isSuccess } from "./request.js";

const { url, clients, durationS, rate } = JSON.parse(globalThis.__ENV.SETTINGS);
const duration = `${durationS}s`;
const scenario = rate
  ? { executor: "constant-arrival-rate", rate, duration, preAllocatedVUs: clients }
  : { executor: "constant-vus", vus: clients, duration };

export const options = { scenarios: { scenario } };

export default function () {
  const id = exec.scenario.iterationInTest + 1;
  const response = http.post(url, body(id), { headers: HEADERS });
  if (response.status !== 200 || !isSuccess(response.body, id)) exec.test.abort("a call failed");
}

export const handleSummary = ({ metrics }) => ({ stdout: String(metrics.iterations.values.count) });
