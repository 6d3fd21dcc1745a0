/** 返回开通日（YYYY-MM-DD）之后的 count 个账单日。 */
function billingDates(start, count) {
  const [year, month, day] = start.split("-").map(Number);
  return Array.from({ length: count }, (_, later) => {
    const last = new Date(Date.UTC(year, month + later + 1, 0)).getUTCDate();
    return new Date(Date.UTC(year, month + later, Math.min(day, last))).toISOString().slice(0, 10);
  });
}

module.exports = { billingDates };
