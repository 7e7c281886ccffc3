// A control with its label.

import { h } from "../lib/dom.js";

let made = 0;

export function field(label, control, { note, help } = {}) {
  control.id = `field-${++made}`;
  if (help) control.setAttribute("aria-describedby", `${control.id}-help`);
  return h("div", { class: "field" },
    h("div", {}, h("label", { for: control.id }, label), note && h("small", {}, note)),
    control,
    help && h("small", { id: `${control.id}-help` }, help),
  );
}
