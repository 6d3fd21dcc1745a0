const assert = require("node:assert/strict");
const load = (name) => require(`${process.cwd()}/${name}`);

// Node also exits with 0 when a promise never settles, or when the code under test exits early.
let finished = false;
process.on("exit", () => {
  if (!finished) process.exitCode = 1;
});

(async () => {
  const { formatPrice } = load("lib/price.js");
  assert.equal(formatPrice(150), "$1.50");
  assert.equal(formatPrice(-150, {}), "-$1.50");
  assert.equal(formatPrice(1200, { currency: "CNY", showCents: false, showPlus: true }), "+¥12");
  assert.deepEqual(load("views/receipt.js").receipt({ currency: "EUR", lines: [{ name: "Tea", cents: 320 }] }), ["Tea €3.20"]);
  assert.equal(load("views/receipt.js").fee(5), "Fee $0.05");
  assert.equal(load("views/ledger.js").entry(250, "CNY"), "+¥2.50");
  assert.equal(load("views/badge.js").badge(1980), "from €20");
  finished = true;
})();
