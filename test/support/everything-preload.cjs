// server-everything has no host option and no counter. This keeps it on loopback and logs its calls.
const { appendFileSync } = require("node:fs");
const { Server } = require("node:net");

const { listen } = Server.prototype;
Server.prototype.listen = function (port, ...rest) {
  return listen.call(this, Number(port), "127.0.0.1", ...rest);
};

const { parse } = JSON;
JSON.parse = (...args) => {
  const value = parse(...args);
  if (value?.method === "tools/call") appendFileSync(process.env.CALL_LOG, ".");
  return value;
};
