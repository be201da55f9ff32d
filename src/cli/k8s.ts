import type { Command } from "commander";
import { printable } from "../core/text.ts";
import { type Flags, withExample } from "./flags.ts";
import { flagAt } from "./from-flags.ts";
import type { Terminal } from "./terminal.ts";

export function addK8s(program: Command, terminal: Terminal): void {
  withExample(
    program.command("k8s"),
    "mcp-soak k8s scenario.yaml --shards 8 --image IMAGE | kubectl create -f -",
  )
    .description("print a Kubernetes Job that spreads a run over machines")
    .argument("<scenario>", "a scenario file; its clients and rate are totals")
    .requiredOption("--shards <n>", "how many pods")
    .requiredOption("--image <name>", "an image built from mcp-soak's Dockerfile")
    .option("--workers <n>", "threads in each pod (default: the scenario's, or 1)")
    .option("--start-in <duration>", "time for all pods to get ready (default: 2m)")
    .option("--start-at <time>", "the time at which the load begins, in place of --start-in")
    .option("--soak", "run it as a soak")
    .option("--name <name>", "of the Job and its ConfigMap (default: mcp-soak)")
    .option("--namespace <name>", "where to create them")
    .option("--secret <name>", "the Secret with its variables and keys (default: the Job's name)")
    .action(async (file: string, { invocation: _, ...flags }: Flags) => {
      const { k8s } = await import("../commands/k8s.ts");
      const { yaml, secret, jobName, startAt } = k8s(
        file,
        flags as Parameters<typeof k8s>[1],
        flagAt,
      );
      await terminal.print(yaml);
      const where = flags.namespace ? ` -n ${flags.namespace}` : "";
      const sources = [
        ...secret.variables.map((name) => `--from-literal=${name}="$${name}"`),
        ...Object.entries(secret.files).map(
          ([key, path]) => `--from-file=${key}='${path.replaceAll("'", "'\\''")}'`,
        ),
      ];
      const lines = [
        ...(sources.length > 0
          ? [
              "It needs this Secret:",
              `kubectl create secret generic ${secret.name}${where} ${sources.join(" ")}`,
            ]
          : []),
        `The load begins at ${startAt}. When the Job has ended:`,
        // With a selector, kubectl would show ten lines of each log, and stop at a pod that has none.
        `kubectl logs${where} -l batch.kubernetes.io/job-name=${jobName} -c mcp-soak --tail=-1 --ignore-errors | mcp-soak report -`,
      ];
      terminal.tell(lines.map(printable).join("\n"));
    });
}
