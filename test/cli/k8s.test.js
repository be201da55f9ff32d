import { mkdirSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { findingOf, scratch } from "../support/context.js";
import { startControlPlane } from "../support/kubernetes.js";
import { cli, execute, LAUNCHER } from "../support/programs.js";
import { startSdk } from "../support/sdk.js";

test("Kubernetes accepts the Job, and its pods' commands give parts that merge", {
  timeout: 180_000,
}, async (context) => {
  const { kubectl, get } = await startControlPlane(context);
  const { url, seen, requests } = await startSdk("v1 sessions");
  const file = scratch();
  writeFileSync(
    file("words.csv"),
    `word\n${Array.from({ length: 30 }, (_, row) => `no\u0085\u2028 ${row}`).join("\n")}`,
  );
  writeFileSync(file("users.csv"), "key\nprivate-1\nprivate-2\nprivate-3\n");
  const target = { url, headers: { "X-Api-Key": "${users.key}", "X-Team": "${env.TEAM}" } };
  const scenario = {
    target,
    data: { words: "words.csv", users: "users.csv" },
    load: { clients: 3, rate: 30, count: 30 },
    tool: "echo",
    args: { message: "${words.word}" },
  };
  writeFileSync(file("s.json"), JSON.stringify(scenario));

  await expect
    .poll(async () => (await kubectl("get", "serviceaccount", "default")).code, {
      timeout: 60_000,
      interval: 500,
    })
    .toBe(0);
  const printed = await cli(
    "k8s",
    file("s.json"),
    "--shards",
    "3",
    "--image",
    "mcp-soak:test",
    "--start-in",
    "8s",
  );
  expect(printed.stdout).not.toContain("private");
  writeFileSync(file("job.yaml"), printed.stdout);
  const secretCommand = /^kubectl (create secret .*)$/m.exec(printed.stderr)[1];
  await kubectl(...secretCommand.replace('"$TEAM"', "private-team").replaceAll("'", "").split(" "));
  expect(await kubectl("create", "--validate=strict", "-f", file("job.yaml"))).toMatchObject({
    code: 0,
    stderr: "",
  });
  const selector = /^kubectl logs -l (\S+)/m.exec(printed.stderr)[1];
  const pods = async () => (await get("pods", "-l", selector)).items;
  await expect.poll(async () => (await pods()).length, { timeout: 60_000, interval: 300 }).toBe(3);

  // What a kubelet would do: lay out the volume, fill the environment, and run the command.
  const secret = (key) =>
    get("secret", "mcp-soak").then(({ data }) => Buffer.from(data[key], "base64"));
  const runPod = async ({ metadata, spec: { containers, volumes } }) => {
    const [{ args, env, volumeMounts }] = containers;
    const mount = file(metadata.name);
    const [
      { configMap },
      {
        secret: { items },
      },
    ] = volumes[0].projected.sources;
    mkdirSync(mount);
    const { data, binaryData } = await get("configmap", configMap.name);
    for (const [name, text] of Object.entries(data)) writeFileSync(`${mount}/${name}`, text);
    for (const [name, text] of Object.entries(binaryData))
      writeFileSync(`${mount}/${name}`, text, "base64");
    for (const { key, path } of items) writeFileSync(`${mount}/${path}`, await secret(key));
    const values = env.map(async ({ name, valueFrom: { secretKeyRef, fieldRef } }) => [
      name,
      secretKeyRef
        ? String(await secret(secretKeyRef.key))
        : metadata.annotations[/'(.*)'/.exec(fieldRef.fieldPath)[1]],
    ]);
    return execute(
      [
        process.execPath,
        LAUNCHER,
        ...args.map((arg) => arg.replace(volumeMounts[0].mountPath, mount)),
      ],
      { env: Object.fromEntries(await Promise.all(values)) },
    );
  };
  const created = await pods();
  const ended = await Promise.all(created.map(runPod));
  expect(ended.map(({ code }) => code)).toEqual([0, 0, 0]);

  const reporting = cli("report", "-", "--json");
  reporting.child.stdin.end(
    ended.map(({ stdout, stderr }, pod) => `${stderr}[pod/${pod}] ${stdout}`).join(""),
  );
  const merged = JSON.parse((await reporting).stdout);
  expect(findingOf(merged, "shards").evidence.missing).toEqual([]);
  expect([merged.calls.ok, new Set(seen().messages).size]).toEqual([30, 30]);
  expect(seen().messages).toContain("no\u0085\u2028 7");
  expect(
    new Set(requests.map(({ headers }) => `${headers["x-team"]} ${headers["x-api-key"]}`)).size,
  ).toBe(3);

  // One shard's failure is not retried, and does not end the others.
  await kubectl(
    "patch",
    "pod",
    created[0].metadata.name,
    "--subresource=status",
    "--type=merge",
    "-p",
    '{"status":{"phase":"Failed"}}',
  );
  await expect
    .poll(async () => (await get("job", "mcp-soak")).status, { timeout: 30_000, interval: 500 })
    .toMatchObject({ failed: 1, active: 2 });
  expect((await pods()).length).toBe(3);
});
