// A form made from a JSON Schema, which can also be edited as plain JSON.
//
// An editor is an `element` with `read` and `write`. Undefined stands for a field that is left out.

import { h } from "../lib/dom.js";
import { isObject, parse, pretty } from "../lib/json.js";
import { kindOf, propertiesOf, resolve, rulesOf, typeOf } from "../lib/schema.js";
import { field } from "./field.js";

const DEEPEST = 3;
const NUMBER = String.raw`\s*-?(0|[1-9]\d*)(\.\d+)?([eE][+\-]?\d+)?\s*`;

function parsed(label, text) {
  try {
    return text.trim() ? parse(text) : undefined;
  } catch (error) {
    throw new Error(`${label} is not JSON: ${error.message}`);
  }
}

function choice(values) {
  const option = (value) => h("option", { value: JSON.stringify(value) }, typeof value === "string" ? value : JSON.stringify(value));
  return h("select", {}, h("option", { value: "" }, "Not set"), values.map(option));
}

function control(schema, type) {
  if (schema.enum || type === "boolean") return choice(schema.enum ?? [true, false]);
  // An input of type number would round.
  if (type === "number" || type === "integer") return h("input", { pattern: NUMBER, title: "A number, such as 12.5", autocomplete: "off" });
  return h("textarea", { rows: 1, class: type !== "string" && "json", spellcheck: "false", placeholder: type !== "string" && "JSON" });
}

function leaf({ name, schema, required }) {
  const type = typeOf(schema);
  const [input, isText] = [control(schema, type), type === "string" && !schema.enum];
  const note = [kindOf({ schema, required }), ...rulesOf(schema)].filter(Boolean).join(" · ");
  return {
    element: field(name, input, { note, help: schema.description }),
    read: () => (isText ? input.value || (required ? "" : undefined) : parsed(name, input.value)),
    write: (value) => (input.value = (isText ? value : JSON.stringify(value)) ?? ""),
  };
}

function group(root, { name, schema, required }, depth) {
  const editors = propertiesOf(root, schema).map((property) => {
    const nests = property.schema.properties && depth < DEEPEST;
    return [property.name, nests ? group(root, property, depth + 1) : leaf(property)];
  });
  const element = h("fieldset", {}, name && h("legend", {}, name), editors.map(([, editor]) => editor.element));
  const isBlank = () => [...element.elements].every((input) => !input.value);
  const entries = () => editors.map(([key, editor]) => [key, editor.read()]).filter(([, value]) => value !== undefined);
  return {
    element,
    read: () => (!required && isBlank() ? undefined : Object.fromEntries(entries())),
    write: (value) => editors.forEach(([key, editor]) => editor.write(isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined)),
  };
}

/** The same text for the same value, whatever the order of its keys. */
const canonical = (value) =>
  JSON.stringify(value, (_, own) => (isObject(own) ? Object.fromEntries(Object.entries(own).sort(([a], [b]) => (a < b ? -1 : 1))) : own));

export function schemaForm(label, root, initial) {
  const schema = resolve(root, root);
  const source = h("textarea", { class: "json whole", spellcheck: "false" });
  const fields = propertiesOf(root, schema).length > 0 && group(root, { schema, required: true }, 1);
  const asJson = h("input", { type: "checkbox", onchange: switchOver });
  const [sourceField, notice] = [field(label, source), h("small", { role: "status" })];
  const element = h("div", { class: "stack" }, fields && fields.element, sourceField,
    fields && h("label", { class: "check" }, asJson, "Edit as JSON"), notice);

  function show(raw) {
    [asJson.checked, sourceField.hidden] = [raw, !raw];
    if (fields) fields.element.hidden = fields.element.disabled = raw;
  }

  /** False if the fields would lose some of the value. */
  function fill(value) {
    if (fields) fields.write(value);
    return fields && (value === undefined || canonical(fields.read()) === canonical(value));
  }

  function switchOver() {
    const raw = asJson.checked;
    try {
      if (raw) source.value = pretty(fields.read());
      else if (!fill(parsed(label, source.value))) throw new Error("The fields cannot hold this value.");
      notice.textContent = "";
      show(raw);
    } catch (error) {
      notice.textContent = error.message;
      show(!raw);
    }
  }

  function read() {
    const value = asJson.checked ? parsed(label, source.value) : fields.read();
    if (value === undefined) throw new Error(`${label} is empty: write it as JSON.`);
    return value;
  }

  source.value = pretty(initial) ?? "{}";
  show(!fill(initial));
  return { element, read };
}
