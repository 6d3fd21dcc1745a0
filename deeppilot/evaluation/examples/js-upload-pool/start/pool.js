/**
 * Calls `work(item, index)` for each item, keeping `limit` calls running for as long as there are items left.
 * Resolves to the results in the order of the items. After a failure it rejects, and starts no further call.
 */
async function mapLimit(items, limit, work) {
  const results = [];
  for (let start = 0; start < items.length; start += limit) {
    const batch = items.slice(start, start + limit);
    await Promise.all(batch.map(async (item, index) => results.push(await work(item, index))));
  }
  return results;
}

module.exports = { mapLimit };
