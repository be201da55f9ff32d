/** One look at a server. */
export interface Reading {
  /** Changes when the process does. Undefined where nothing tells one from another. */
  process: string | undefined;
  /** False for an instance that was there all along, and that a balancer has only now shown us. */
  isNew: boolean;
  /** Several processes take turns to answer, and nothing tells them apart. */
  isMixed?: boolean;
  /** Empty where no process is running. */
  values: Map<string, number>;
  /** The most that each can be, where that is known. */
  limits?: Map<string, number | undefined>;
}

export interface Source {
  label: string;
  /** Gauges that must be there, whether or not they are ever read. */
  required: string[];
  /** Throws an error that says why it cannot be read. */
  read(signal: AbortSignal): Promise<Reading>;
}

/** The gauge that says how many processes the others are summed over. */
export const PROCESS_COUNT = "processes watched";
export const CPU = "CPU";
/** The share of the time in which one thread ran or was waiting for a core. */
export const BUSIEST_THREAD = "busiest thread";
export const LOOP_LAG = "event-loop lag";
export const STDIO_SERVERS = "the stdio servers";
