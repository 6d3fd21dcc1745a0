const price = require("../lib/price");

const ROUNDED = ["EUR", false];

exports.badge = (cents) => `from ${price.formatPrice(cents, ...ROUNDED)}`;
