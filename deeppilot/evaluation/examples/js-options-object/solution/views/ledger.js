const { formatPrice: money } = require("../lib/price");

exports.entry = (cents, currency) => money(cents, { currency, showPlus: true });
