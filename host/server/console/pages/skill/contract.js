// What a version promises, and how that differs from the version before.

import { h } from "../../lib/dom.js";
import { sentence } from "../../lib/format.js";
import { kindOf, propertiesOf, resolve, rulesOf } from "../../lib/schema.js";
import { badge, card, empty, json, mono, muted, padded, twoLines } from "../../widgets/parts.js";
import { table } from "../../widgets/table.js";

function notes({ schema }) {
  const values = schema.enum && `one of ${schema.enum.map((value) => JSON.stringify(value)).join(", ")}`;
  return [schema.description && h("div", {}, schema.description), h("small", {}, [values, ...rulesOf(schema)].filter(Boolean).join(" · "))];
}

function schemaCard(title, root) {
  const properties = propertiesOf(root, resolve(root, root));
  return card(title, [
    properties.length > 0 && table([
      ["Field", (property) => twoLines(mono(property.name), kindOf(property))],
      ["Notes", notes, "wrap"],
    ], properties),
    padded(h("details", { open: !properties.length }, h("summary", {}, "JSON Schema"), json(root ?? {}))),
  ]);
}

const CHANGE_COLUMNS = [
  ["Verdict", ({ verdict }) => badge(verdict)],
  ["Where", ({ side, path }) => [sentence(side), " ", mono(path)]],
  ["Change", ({ detail, example }) => [detail, example !== undefined && h("div", {}, muted("For example "), mono(JSON.stringify(example)))], "wrap"],
];

export const contract = ({ detail, review: { previous, changes } }) => [
  previous && card(`Changes from ${previous}`, changes.length ? table(CHANGE_COLUMNS, changes) : empty("The contract is the same")),
  h("div", { class: "halves top" }, schemaCard("Input", detail.contract.input_schema), schemaCard("Output", detail.contract.output_schema)),
];
