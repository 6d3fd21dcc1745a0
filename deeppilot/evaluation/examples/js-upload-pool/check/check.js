const assert = require("node:assert/strict");
const load = (name) => require(`${process.cwd()}/${name}`);

// Node also exits with 0 when a promise never settles, or when the code under test exits early.
let finished = false;
process.on("exit", () => {
  if (!finished) process.exitCode = 1;
});

(async () => {
  const { mapLimit } = load("pool.js");
  const settle = () => new Promise(setImmediate);
  const begin = () => {
    const calls = [];
    const work = (item, index) => new Promise((resolve, reject) => calls.push({ item, index, resolve, reject }));
    return { calls, done: mapLimit(["a", "b", "c", "d"], 2, work) };
  };

  const good = begin();
  for (const [ending, started] of [[1, 2], [2, 3], [3, 4], [0, 4]]) {
    await settle();
    assert.equal(good.calls.length, started);
    good.calls[ending].resolve(good.calls[ending].item + good.calls[ending].index);
  }
  assert.deepEqual(await good.done, ["a0", "b1", "c2", "d3"]);

  const bad = begin();
  const rejected = assert.rejects(bad.done, /offline/);
  await settle();
  bad.calls[0].reject(new Error("offline"));
  await settle();
  bad.calls[1].resolve();
  await settle();
  assert.equal(bad.calls.length, 2);
  await rejected;
  assert.deepEqual(await mapLimit([], 3, () => 1), []);
  finished = true;
})();
