// Asks for a token until the host takes one.

import { api, session } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { keepsNumbersExact } from "../lib/json.js";
import { actionForm } from "../widgets/dialog.js";
import { field } from "../widgets/field.js";
import { brand } from "../widgets/icons.js";
import { mono, problem } from "../widgets/parts.js";

const TOO_OLD = "This browser would round large numbers. Use Chrome 123, Firefox 135, Safari 18.4 or later.";

/** Gives the token's key. */
export const signIn = () =>
  new Promise((resolve) => {
    const token = h("input", { type: "password", required: true, autocomplete: "off", pattern: String.raw`\s*[!-~]+\s*` });
    const help = ["The first admin token is in ", mono("admin.token"), " in the host's data folder. This tab keeps it until you close it."];
    const form = actionForm(field("Token", token, { help }), h("button", { class: "primary" }, "Sign in"), async () => {
      session.token = token.value.trim();
      try {
        resolve(await api.get("whoami"));
      } catch (error) {
        session.token = null;
        throw error;
      }
    });
    const body = keepsNumbersExact ? form : problem({ message: TOO_OLD });
    document.body.replaceChildren(h("main", { class: "sign-in" }, h("div", { class: "card" }, brand(), h("h1", {}, "Sign in to the console"), body)));
    token.focus();
  });
