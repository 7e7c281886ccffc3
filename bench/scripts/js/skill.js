export { quoteAll as default } from "./logic.js";

const record = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const list = (properties) => ({ type: "array", items: record(properties) });
const note = { type: "string", minLength: 1, maxLength: 10_000_000 };

export const inputSchema = record({
  note,
  orders: list({
    item: { type: "string", minLength: 1, maxLength: 50 },
    quantity: { type: "integer", minimum: 1 },
    unit_price: { type: "number", minimum: 0 },
  }),
});

export const outputSchema = record({
  note,
  quotes: list({
    item: { type: "string" },
    total: { type: "number" },
    discounted: { type: "boolean" },
  }),
});
