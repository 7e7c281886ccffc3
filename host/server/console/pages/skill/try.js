// Calls this version with a payload from a form.

import { api } from "../../lib/api.js";
import { h, put } from "../../lib/dom.js";
import { micros } from "../../lib/format.js";
import { actionForm } from "../../widgets/dialog.js";
import { field } from "../../widgets/field.js";
import { badge, card, empty, json, link, muted, padded, problem } from "../../widgets/parts.js";
import { schemaForm } from "../../widgets/schema-form.js";
import { guestOutput, providerName } from "../../widgets/timeline.js";

const trace = (id) => id && h("span", { class: "end" }, link(`#/calls/${id}`, "Timeline"));

const succeeded = ({ task_id, result, route, usage, attempts }) =>
  padded(
    h("div", { class: "row" }, badge("succeeded"), route.canned && badge("canned", "warn"), muted(`${providerName(route)} · ${micros(usage.duration_us)}`), trace(task_id)),
    json(result),
    attempts.map(guestOutput),
  );

const failed = (error) =>
  padded(h("div", { class: "row" }, badge("failed"), trace(error.task_id)), problem(error), error.attempts?.map(guestOutput));

export function tryIt({ detail: { name, version, contract, manifest, variants } }) {
  const example = manifest.examples?.find((own) => !own.error && !own.variant);
  const payload = schemaForm("Payload", contract.input_schema, example?.input);
  const variant = h("select", {}, h("option", { value: "" }, "None"), Object.keys(variants).map((own) => h("option", {}, own)));
  const answer = h("div", { "aria-live": "polite" }, empty("No call yet", "The call is real: it runs with your key and this skill's grant."));
  const form = actionForm([payload.element, variant.length > 1 && field("Variant", variant)], h("button", { class: "primary" }, "Run"), async () => {
    const task = { task_type: name, version: `=${version}`, variant: variant.value || undefined, payload: payload.read() };
    put(answer, empty("Running…"));
    put(answer, await api.post("invoke", task).then(succeeded, failed));
  });
  return h("div", { class: "halves top" }, card("Input", padded(form)), card("Result", answer));
}
