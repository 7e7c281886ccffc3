// Reads as much of a JSON Schema as a form or a summary needs. The host does the checking.

import { isObject } from "./json.js";

const MOST_HOPS = 8;
const BOUNDS = { minimum: "≥", exclusiveMinimum: ">", maximum: "≤", exclusiveMaximum: "<" };

function follow(root, reference) {
  const steps = reference.split("/").slice(1).map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
  return reference.startsWith("#") ? steps.reduce((at, step) => at?.[step], root) : {};
}

/** Sees through references, and through a choice between one thing and null. */
export function resolve(root, schema, hops = 0) {
  if (!isObject(schema) || hops > MOST_HOPS) return {};
  const { $ref, anyOf, ...own } = schema;
  const choices = anyOf?.filter((choice) => choice.type !== "null");
  const inner = $ref ? follow(root, $ref) : choices?.length === 1 && choices[0];
  return inner ? { ...resolve(root, inner, hops + 1), ...own } : schema;
}

/** Undefined unless it has exactly one, besides null. */
export function typeOf(schema) {
  const types = [schema.type ?? (schema.properties ? "object" : [])].flat().filter((type) => type !== "null");
  return types.length === 1 ? types[0] : undefined;
}

/** The required ones first, in the order that the schema requires them. */
export function propertiesOf(root, schema) {
  const [properties, required] = [schema.properties ?? {}, schema.required ?? []];
  return [...new Set([...required, ...Object.keys(properties)])].map((name) => ({
    name,
    schema: resolve(root, properties[name]),
    required: required.includes(name),
  }));
}

export const kindOf = ({ schema, required }) => [typeOf(schema), !required && "optional"].filter(Boolean).join(" · ");

export function rulesOf(schema) {
  const bounds = Object.entries(BOUNDS).filter(([keyword]) => keyword in schema);
  return [
    ...bounds.map(([keyword, sign]) => `${sign} ${schema[keyword]}`),
    schema.format,
    "default" in schema && `default ${JSON.stringify(schema.default)}`,
  ].filter(Boolean);
}
