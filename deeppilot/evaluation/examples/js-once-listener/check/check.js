const assert = require("node:assert/strict");
const load = (name) => require(`${process.cwd()}/${name}`);

// Node also exits with 0 when a promise never settles, or when the code under test exits early.
let finished = false;
process.on("exit", () => {
  if (!finished) process.exitCode = 1;
});

(async () => {
  const { Bus } = load("bus.js");
  const bus = new Bus();
  let heard = [];
  const [a, b, c] = ["a", "b", "c"].map((name) => (value) => heard.push(name + value));

  bus.once("x", a);
  bus.on("x", b);
  bus.emit("x", 1);
  bus.emit("x", 2);
  assert.deepEqual(heard, ["a1", "b1", "b2"]);

  heard = [];
  bus.once("y", a);
  bus.on("y", b);
  bus.off("y", a);
  bus.off("y", c);
  bus.off("unknown", c);
  bus.emit("y", 1);
  assert.deepEqual(heard, ["b1"]);

  const view = { unread: 0, banners: 0, showBanner: () => view.banners++ };
  load("room.js").openRoom(bus, view).close();
  const room = load("room.js").openRoom(bus, view);
  bus.emit("message");
  room.close();
  bus.emit("message");
  assert.deepEqual([view.unread, view.banners], [1, 1]);
  finished = true;
})();
