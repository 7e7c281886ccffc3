// `quote_all` of guests/quote_logic, in JavaScript.

function quote({ item, quantity, unit_price }) {
  const discounted = quantity >= 10;
  const total = unit_price * quantity * (discounted ? 0.9 : 1);
  return { item, total: Math.round(total * 100) / 100, discounted };
}

export const quoteAll = ({ note, orders }) => ({ note, quotes: orders.map(quote) });
