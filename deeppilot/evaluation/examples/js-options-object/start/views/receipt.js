const { formatPrice } = require("../lib/price");

exports.receipt = (order) => order.lines.map((line) => `${line.name} ${formatPrice(line.cents, order.currency)}`);
exports.fee = (cents) => `Fee ${formatPrice(cents)}`;
