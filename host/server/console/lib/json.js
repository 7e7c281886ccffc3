// JSON in which no number is ever rounded.

/** A number that a double would write otherwise. */
class Exact {
  #source;
  constructor(source) { this.#source = source; }
  toJSON() { return JSON.rawJSON(this.#source); }
  toString() { return this.#source; }
  valueOf() { return Number(this.#source); }
}

export const keepsNumbersExact = typeof JSON.rawJSON === "function";

export const parse = (text) =>
  JSON.parse(text, (_, value, { source }) =>
    typeof value === "number" && String(value) !== source ? new Exact(source) : value,
  );

export const pretty = (value) => JSON.stringify(value, null, 2);

export const isObject = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Exact);
