// Keeps a program that has no host option from listening on every interface. Passing a host to
// `listen` would make it asynchronous, which some programs do not expect.
const { Server } = require("node:net");

const { _listen2: bind } = Server.prototype;
Server.prototype._listen2 = function (_address, port, _family, ...rest) {
  return bind.call(this, "127.0.0.1", port, 4, ...rest);
};
