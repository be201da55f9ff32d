import { stringify } from "yaml";
import { z } from "zod";
import { StartError } from "../core/start-error.ts";
import { formatBytes } from "../core/units.ts";
import { type Bundle, bundle } from "../scenario/bundle.ts";
import { instant } from "../scenario/load-schema.ts";
import { check, dotted, type Locate } from "../scenario/problems.ts";
import { readScenarioFile } from "../scenario/scenario-file.ts";
import { duration, keys, wholeNumber } from "../scenario/values.ts";

/** A ConfigMap holds 1 MB in all. */
const MAX_FILE_BYTES = 1_000_000;
const FOLDER = "/scenario";

const name = z
  .string()
  .regex(
    /^[a-z0-9]([a-z0-9-]{0,50}[a-z0-9])?$/,
    "must be up to 52 lower-case letters, digits and dashes",
  );

const optionsSchema = keys({
  shards: wholeNumber(1, 1000),
  image: z
    .string("must name an image built from the Dockerfile")
    .regex(/^\S+$/, "must name an image"),
  name: name.default("mcp-soak"),
  namespace: name.optional(),
  secret: name.optional(),
  workers: wholeNumber(1, 256).default(1),
  startIn: duration(0, 86400e3).prefault("2m"),
  startAt: instant.optional(),
  soak: z.boolean().default(false),
});
export type K8sOptions = z.input<typeof optionsSchema>;
type Settings = z.output<typeof optionsSchema>;

export interface Manifest {
  yaml: string;
  /** What the Job reads from its Secret, which is for the user to create. */
  secret: { name: string; variables: string[]; files: Record<string, string> };
  jobName: string;
  startAt: string;
}

/** A Kubernetes Job that spreads a scenario over machines, and its ConfigMap. Nothing is contacted. */
export function k8s(scenarioFile: string, options: K8sOptions, locate: Locate = dotted): Manifest {
  const settings = check(optionsSchema, options, locate);
  const bundled = bundle(readScenarioFile(scenarioFile), settings.shards, settings.soak);
  const data = { "scenario.json": JSON.stringify(bundled.scenario, null, 2), ...bundled.files };
  const bytes = Buffer.byteLength(Object.values(data).join(""));
  if (bytes > MAX_FILE_BYTES)
    throw new StartError(
      `The scenario and its data are ${formatBytes(bytes)}, and a ConfigMap holds 1 MB. Use fewer rows.`,
    );

  const startAt =
    settings.startAt ??
    new Date(Math.ceil((Date.now() + settings.startIn) / 1000) * 1000).toISOString();
  const secretName = settings.secret ?? settings.name;
  const metadata = {
    name: settings.name,
    namespace: settings.namespace,
    labels: { "app.kubernetes.io/name": "mcp-soak" },
  };
  const job = {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata,
    spec: {
      completionMode: "Indexed",
      completions: settings.shards,
      parallelism: settings.shards,
      // A second try would come late and double its load, and one failure must not end the other parts.
      backoffLimitPerIndex: 0,
      template: {
        metadata: { labels: metadata.labels },
        spec: podOf(settings, bundled, secretName, startAt),
      },
    },
  };
  // Kubernetes reads YAML 1.1, in which an unquoted `no` or a date is not text.
  const documents = [{ apiVersion: "v1", kind: "ConfigMap", metadata, data }, job].map((one) =>
    stringify(one, { version: "1.1", lineWidth: 0, aliasDuplicateObjects: false }),
  );
  return {
    yaml: documents.join("---\n"),
    secret: { name: secretName, variables: bundled.variables, files: bundled.secretFiles },
    jobName: settings.name,
    startAt,
  };
}

function podOf(
  { name, image, shards, workers, soak }: Settings,
  { variables, secretFiles }: Bundle,
  secretName: string,
  startAt: string,
) {
  const items = Object.keys(secretFiles).map((key) => ({ key, path: key }));
  const split = ["--shard", `job/${shards}`, "--workers", `${workers}`, "--start-at", startAt];
  return {
    restartPolicy: "Never",
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: 1000,
      seccompProfile: { type: "RuntimeDefault" },
    },
    containers: [
      {
        name: "mcp-soak",
        image,
        command: ["mcp-soak"],
        args: [
          soak ? "soak" : "run",
          `${FOLDER}/scenario.json`,
          ...split,
          "--json",
          ...(soak ? ["-o", "/tmp/part.json"] : []),
        ],
        env: variables.map((key) => ({
          name: key,
          valueFrom: { secretKeyRef: { name: secretName, key } },
        })),
        // No limit on CPU, as throttling would read as the target's latency.
        resources: { requests: { cpu: `${workers}`, memory: `${256 * workers}Mi` } },
        securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
        volumeMounts: [{ name: "scenario", mountPath: FOLDER, readOnly: true }],
      },
    ],
    volumes: [
      {
        name: "scenario",
        ...(items.length === 0
          ? { configMap: { name } }
          : {
              projected: {
                sources: [{ configMap: { name } }, { secret: { name: secretName, items } }],
              },
            }),
      },
    ],
  };
}
