// API keys.

import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { confirmed, dialog } from "../widgets/dialog.js";
import { field } from "../widgets/field.js";
import { list } from "../widgets/list.js";
import { chips, header, muted, text } from "../widgets/parts.js";

const ROLES = ["agent", "author", "operator", "admin"];

/** The host gives all keys at once. */
async function load({ q = "", role, limit, cursor = 0 }) {
  const { keys } = await api.get("keys");
  const matches = (key) => (!role || key.role === role) && `${key.name} ${key.group}`.toLowerCase().includes(q.toLowerCase());
  const [found, end] = [keys.filter(matches), cursor + limit];
  return [found.slice(cursor, end), end < found.length ? end : null];
}

async function issue(data) {
  const patterns = (name) => data.get(name).match(/[^\s,]+/g) ?? undefined;
  const { token, key } = await api.post("keys", {
    name: data.get("name").trim(),
    role: data.get("role"),
    group: data.get("group").trim() || undefined,
    may_call: patterns("may_call"),
    may_provide: patterns("may_provide"),
  });
  dialog({ title: `The token of ${key.name}`, body: [h("p", {}, "Copy it now. It is never shown again."), h("div", { class: "token" }, text(token))], verb: "Done" });
}

function newKey() {
  const input = (name, rest) => h("input", { name, autocomplete: "off", ...rest });
  const help = "Task types, separated by commas. * matches anything.";
  const body = [
    field("Name", input("name", { required: true })),
    field("Role", h("select", { name: "role" }, ROLES.map((value) => h("option", { value }, sentence(value))))),
    field("Group", input("group", { placeholder: "default" })),
    field("May call", input("may_call", { placeholder: "Everything" }), { help }),
    field("May provide", input("may_provide", { placeholder: "Nothing, unless it is an admin" })),
  ];
  dialog({ title: "New key", body, verb: "Create", act: issue });
}

const revoke = ({ name }) =>
  confirmed("Revoke", {
    id: name,
    title: `Revoke ${name}?`,
    effect: "Its token stops working at once, and its agents are removed. This cannot be undone.",
    done: `${name} is revoked.`,
    danger: true,
    act: () => api.delete(`keys/${name}`),
  });

export const keys = async (page) => [
  header("Keys", { about: "A key's name is its caller's identity.", actions: h("button", { class: "primary", onclick: newKey }, "New key") }),
  await list(page, {
    filters: [{ name: "q", label: "Search keys" }, { name: "role", label: "Role", options: ROLES }],
    load,
    columns: [
      ["Name", ({ name }) => name, "grow"],
      ["Role", ({ role }) => sentence(role)],
      ["Group", ({ group }) => group, "extra"],
      ["May call", ({ may_call }) => (may_call ? chips(may_call, 2) : muted("Everything")), "extra"],
      ["May provide", ({ may_provide, role }) => (may_provide ? chips(may_provide, 2) : muted(role === "admin" ? "Everything" : "Nothing")), "extra"],
      ["", (key) => (key.name === page.key.name ? muted("You") : revoke(key)), "number"],
    ],
    nothing: ["No keys"],
  }),
];
