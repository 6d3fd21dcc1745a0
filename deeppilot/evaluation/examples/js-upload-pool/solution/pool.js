/**
 * Calls `work(item, index)` for each item, keeping `limit` calls running for as long as there are items left.
 * Resolves to the results in the order of the items. After a failure it rejects, and starts no further call.
 */
async function mapLimit(items, limit, work) {
  const results = [];
  let next = 0;
  async function worker() {
    while (next < items.length) {
      const index = next++;
      try {
        results[index] = await work(items[index], index);
      } catch (error) {
        next = items.length;
        throw error;
      }
    }
  }
  await Promise.all(Array.from({ length: limit }, worker));
  return results;
}

module.exports = { mapLimit };
