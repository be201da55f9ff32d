import { stringify } from "yaml";
import { z } from "zod";
import { type Bundle, bundle } from "../scenario/bundle.ts";
import { instant, MAX_WORKERS } from "../scenario/load-schema.ts";
import { check, dotted, type Locate } from "../scenario/problems.ts";
import { readScenarioFile } from "../scenario/scenario-file.ts";
import { DAY_MS, duration, keys, wholeNumber } from "../scenario/values.ts";

const FOLDER = "/scenario";

const LABEL = "[a-z0-9]([a-z0-9-]*[a-z0-9])?";
const label = (length: number) => {
  const advice = `must be up to ${length} lower-case letters, digits and dashes`;
  return z
    .string()
    .max(length, advice)
    .regex(new RegExp(`^${LABEL}$`), advice);
};

/** Kubernetes' limits on a DNS label and on a whole name. */
const [MAX_LABEL_CHARS, MAX_NAME_CHARS] = [63, 253];
/** A pod's host name adds its index to the Job's name, and its own name five letters more. */
const MAX_JOB_NAME_CHARS = 52;
/** All of their results must fit in the memory of the one process that merges them. */
const MAX_SHARDS = 1000;
/** A thread's heap and its histograms, with room for replies of ordinary size. */
const MEMORY_PER_WORKER_MI = 256;

const optionsSchema = keys({
  shards: wholeNumber(1, MAX_SHARDS),
  image: z
    .string("must name an image built from the Dockerfile")
    .regex(/^\S+$/, "must name an image"),
  name: label(MAX_JOB_NAME_CHARS).default("mcp-soak"),
  namespace: label(MAX_LABEL_CHARS).optional(),
  secret: z
    .string()
    .max(MAX_NAME_CHARS)
    .regex(
      new RegExp(`^${LABEL}(\\.${LABEL})*$`),
      "must be lower-case letters, digits, dashes and dots",
    )
    .optional(),
  workers: wholeNumber(1, MAX_WORKERS).optional(),
  startIn: duration(0, DAY_MS).prefault("2m"),
  startAt: instant.refine((time) => Date.parse(time) > Date.now(), "has passed").optional(),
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
  const { files, secretFiles, variables } = bundled;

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
        metadata: {
          labels: metadata.labels,
          // An evicted pod takes its log, and so its result, with it.
          annotations: { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" },
        },
        spec: podOf(settings, bundled, secretName, startAt),
      },
    },
  };
  // Kubernetes reads YAML 1.1, in which an unquoted `no` or a date is not text.
  const documents = [configMapOf(metadata, files), job].map((one) =>
    stringify(one, { version: "1.1", lineWidth: 0, aliasDuplicateObjects: false }),
  );
  return {
    yaml: documents.join("---\n"),
    secret: { name: secretName, variables, files: secretFiles },
    jobName: settings.name,
    startAt,
  };
}

/** YAML 1.1 refuses some characters, and takes others for line breaks. */
const AWKWARD = /[^\P{Cc}\t\n]|[\u2028\u2029\ufeff\ufffe\uffff]/u;

function configMapOf(metadata: object, files: Bundle["files"]) {
  const data: Bundle["files"] = {};
  const binaryData: Bundle["files"] = {};
  for (const [name, text] of Object.entries(files)) {
    if (AWKWARD.test(text)) binaryData[name] = Buffer.from(text).toString("base64");
    else data[name] = text;
  }
  return { apiVersion: "v1", kind: "ConfigMap", metadata, data, binaryData };
}

function podOf(
  { name, image, shards, soak, ...settings }: Settings,
  { variables, secretFiles, ...scenario }: Bundle,
  secretName: string,
  startAt: string,
) {
  const workers = settings.workers ?? scenario.workers ?? 1;
  const items = Object.keys(secretFiles).map((key) => ({ key, path: key }));
  const split = ["--shard", `job/${shards}`, "--workers", `${workers}`, "--start-at", startAt];
  return {
    restartPolicy: "Never",
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    // Then process 1 is the pod's own, which reaps the orphans of stdio servers.
    shareProcessNamespace: true,
    // The scheduler's default spreading leaves out the pods of a Job.
    topologySpreadConstraints: [
      {
        maxSkew: 1,
        topologyKey: "kubernetes.io/hostname",
        whenUnsatisfiable: "ScheduleAnyway",
        labelSelector: { matchLabels: { "batch.kubernetes.io/job-name": name } },
      },
    ],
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
        resources: {
          requests: { cpu: `${workers}`, memory: `${MEMORY_PER_WORKER_MI * workers}Mi` },
        },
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
