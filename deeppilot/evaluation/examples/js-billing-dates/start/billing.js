const pad = (number) => String(number).padStart(2, "0");

/** 返回开通日（YYYY-MM-DD）之后的 count 个账单日。 */
function billingDates(start, count) {
  const date = new Date(start);
  const dates = [];
  for (let month = 0; month < count; month++) {
    date.setMonth(date.getMonth() + 1);
    dates.push(`${date.getFullYear()}-${pad(date.getMonth() + 1)}-${pad(date.getDate())}`);
  }
  return dates;
}

module.exports = { billingDates };
