const SIGNS = { USD: "$", EUR: "€", CNY: "¥" };

function formatPrice(cents, { currency = "USD", showCents = true, showPlus = false } = {}) {
  const sign = cents < 0 ? "-" : showPlus ? "+" : "";
  return sign + SIGNS[currency] + (Math.abs(cents) / 100).toFixed(showCents ? 2 : 0);
}

module.exports = { formatPrice };
