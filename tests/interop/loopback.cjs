// These programs would listen on every interface.
const { Server } = require("net");
const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) {
  if (!/^\d+$/.test(String(port))) return listen.call(this, port, ...rest);
  // Given a host, Node binds only after a look-up, and the conformance suite reads its port at once.
  const done = rest.find((argument) => typeof argument === "function");
  if (done) this.once("listening", done);
  this._listen2("127.0.0.1", Number(port), 4, 511);
  return this;
};
