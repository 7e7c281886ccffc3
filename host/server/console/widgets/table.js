// A table. A column is a title, a function from a row to its cell, and classes:
// `number` aligns right, `extra` is dropped in a narrow window, and `grow` takes the spare width.

import { h } from "../lib/dom.js";

/** A click anywhere in a row follows its link. */
function followLink({ target, currentTarget }) {
  if (!target.closest("a, button") && getSelection().isCollapsed) currentTarget.querySelector("a")?.click();
}

export function table(columns, rows) {
  const head = ([title, , kind]) => h("th", { class: kind, scope: "col" }, title);
  const line = (row) => h("tr", { onclick: followLink }, columns.map(([, cell, kind]) => h("td", { class: kind }, cell(row))));
  return h("div", { class: "scroll" },
    h("table", {}, h("thead", {}, h("tr", {}, columns.map(head))), h("tbody", {}, rows.map(line))),
  );
}
