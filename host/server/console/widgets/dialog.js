// Asks before a change, and says when it is made.

import { h, put } from "../lib/dom.js";
import { problem } from "./parts.js";

const TOAST_MS = 5000;

export function toast(message) {
  const element = h("p", {}, message);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/** A form that cannot be sent twice at once, and that shows why `act` failed. */
export function actionForm(fields, buttons, act) {
  const failure = h("div");
  let busy = false;
  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    form.ariaBusy = busy = true;
    put(failure);
    try {
      await act(new FormData(form));
    } catch (error) {
      put(failure, problem(error));
    }
    form.ariaBusy = busy = false;
  }
  const form = h("form", { onsubmit }, fields, failure, h("div", { class: "actions" }, buttons));
  return form;
}

/** Without `act`, it only informs. */
export function dialog({ title, body, verb, danger, act }) {
  const buttons = [
    act && h("button", { type: "button", onclick: () => element.close() }, "Cancel"),
    h("button", { class: danger ? "danger" : "primary" }, verb),
  ];
  const form = actionForm([h("h2", {}, title), body], buttons, async (data) => {
    await act?.(data);
    element.close();
  });
  const element = h("dialog", { "aria-label": title, onclose: () => element.remove() }, form);
  document.body.append(element);
  element.showModal();
}

/** A button that asks, then acts, then says `done`. */
export function confirmed(verb, { title, effect, done, act, danger, primary, id }) {
  const andSay = () => act().then(() => toast(done));
  const onclick = () => dialog({ title, body: h("p", {}, effect), verb, danger, act: andSay });
  return h("button", { class: primary && "primary", "data-id": id, onclick }, verb);
}
