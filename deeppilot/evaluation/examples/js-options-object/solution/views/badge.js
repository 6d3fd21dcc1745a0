const price = require("../lib/price");

const ROUNDED = { currency: "EUR", showCents: false };

exports.badge = (cents) => `from ${price.formatPrice(cents, ROUNDED)}`;
