// A real Kubernetes control plane on loopback. It has no node, so its pods are created but never run.
import { generateKeyPairSync } from "node:crypto";
import { writeFileSync } from "node:fs";
import { expect } from "vitest";
import { certificate } from "./certificate.js";
import { freePort, scratch } from "./context.js";
import { installed } from "./installed.js";
import { execute, startProgram } from "./programs.js";

export async function startControlPlane(context) {
  const [etcd, apiServer, controllers, client] = [
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kubectl",
  ].map((name) => installed(name, context));
  const [file, { certFile, keyFile }] = [scratch(), await certificate()];
  const [etcdPort, peerPort, port] = [await freePort(), await freePort(), await freePort()];
  const etcdUrl = `http://127.0.0.1:${etcdPort}`;
  const flags = (settings) => Object.entries(settings).map(([name, value]) => `--${name}=${value}`);

  const store = {
    "data-dir": file("etcd"),
    "listen-client-urls": etcdUrl,
    "advertise-client-urls": etcdUrl,
    "listen-peer-urls": `http://127.0.0.1:${peerPort}`,
    "unsafe-no-fsync": true,
  };
  const started = [await startProgram([etcd, ...flags(store)], etcdPort)];

  writeFileSync(
    file("accounts.pem"),
    generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({
      type: "sec1",
      format: "pem",
    }),
  );
  writeFileSync(file("tokens.csv"), "test-token,admin,1,system:masters\n");
  const api = {
    "etcd-servers": etcdUrl,
    "bind-address": "127.0.0.1",
    "advertise-address": "127.0.0.1",
    "endpoint-reconciler-type": "none",
    "secure-port": port,
    "tls-cert-file": certFile,
    "tls-private-key-file": keyFile,
    "token-auth-file": file("tokens.csv"),
    "service-account-issuer": "https://127.0.0.1",
    "service-account-key-file": file("accounts.pem"),
    "service-account-signing-key-file": file("accounts.pem"),
    "service-cluster-ip-range": "127.1.0.0/24",
  };
  started.push(await startProgram([apiServer, ...flags(api)], port));
  // The API server would take a minute to give up on a store that has gone.
  context.onTestFinished(() => void started.map((child) => child.kill("SIGKILL")));

  const config = {
    "current-context": "test",
    clusters: [
      {
        name: "test",
        cluster: { server: `https://127.0.0.1:${port}`, "certificate-authority": certFile },
      },
    ],
    users: [{ name: "test", user: { token: "test-token" } }],
    contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
  };
  writeFileSync(file("config"), JSON.stringify(config));
  const kubectl = (...args) =>
    execute([client, "--kubeconfig", file("config"), "--cache-dir", file("cache"), ...args]);
  await expect
    .poll(async () => (await kubectl("get", "--raw", "/readyz")).stdout, {
      timeout: 90_000,
      interval: 500,
    })
    .toBe("ok");
  void execute([
    controllers,
    ...flags({
      kubeconfig: file("config"),
      "secure-port": 0,
      "leader-elect": false,
      controllers: "job,serviceaccount",
    }),
  ]);
  return {
    kubectl,
    get: async (...args) => JSON.parse((await kubectl("get", ...args, "-o", "json")).stdout),
  };
}
