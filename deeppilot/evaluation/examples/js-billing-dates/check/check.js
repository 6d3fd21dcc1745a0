const assert = require("node:assert/strict");
const load = (name) => require(`${process.cwd()}/${name}`);

// Node also exits with 0 when a promise never settles, or when the code under test exits early.
let finished = false;
process.on("exit", () => {
  if (!finished) process.exitCode = 1;
});

(async () => {
  const { billingDates } = load("billing.js");
  for (const zone of ["UTC", "America/Los_Angeles", "Asia/Shanghai"]) {
    process.env.TZ = zone;
    assert.deepEqual(billingDates("2025-01-31", 3), ["2025-02-28", "2025-03-31", "2025-04-30"]);
    assert.deepEqual(billingDates("2023-11-30", 4), ["2023-12-30", "2024-01-30", "2024-02-29", "2024-03-30"]);
    assert.deepEqual(billingDates("2025-03-01", 1), ["2025-04-01"]);
    assert.deepEqual(billingDates("2025-03-01", 0), []);
  }
  finished = true;
})();
