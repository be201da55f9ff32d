const TITLES = new Map([
  ["process_resident_memory_bytes", "Resident memory"],
  ["nodejs_heap_size_used_bytes", "Node.js heap"],
  ["go_memstats_heap_alloc_bytes", "Go heap"],
  ["jvm_memory_used_bytes", "JVM memory"],
  ["process_open_fds", "Open files"],
  ["process_files_open_files", "Open files"],
]);

/** What a person calls a gauge. A metric that the user named keeps its name. */
export const gaugeTitle = (name: string): string =>
  TITLES.get(name) ??
  (/^[a-z -]+$/.test(name) ? name.replace(/./, (one) => one.toUpperCase()) : name);
