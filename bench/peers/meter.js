import { setTimeout as sleep } from "node:timers/promises";

/** Prints the calls and the CPU time of the measured interval, and ends the process. */
export async function measureAfterWarmup(tally, { warmupS, measuredS }) {
  await sleep(warmupS * 1000);
  const [okBefore, cpuBefore] = [tally.ok, process.cpuUsage()];
  await sleep(measuredS * 1000);
  const { user, system } = process.cpuUsage(cpuBefore);
  const cpuMs = (user + system) / 1000;
  console.log(JSON.stringify({ calls: tally.ok - okBefore, failed: tally.failed, cpuMs }));
  process.exit();
}
