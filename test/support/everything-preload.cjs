// server-everything has no counter of its own, so this logs its calls.
const { appendFileSync } = require("node:fs");
require("./loopback-preload.cjs");

const { parse } = JSON;
JSON.parse = (...args) => {
  const value = parse(...args);
  if (value?.method === "tools/call") appendFileSync(process.env.CALL_LOG, ".");
  return value;
};
