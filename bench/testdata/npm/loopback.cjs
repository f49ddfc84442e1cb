// Some of the proxies have no option for the address that they listen on.
const { Server } = require("node:net");
const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) {
  return listen.call(this, port.port ?? port, "127.0.0.1", ...rest.filter((arg) => typeof arg === "function"));
};
