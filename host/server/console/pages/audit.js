// Who did what.

import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { isObject } from "../lib/json.js";
import { list } from "../widgets/list.js";
import { header, moment, mono, muted, twoLines } from "../widgets/parts.js";

const ACTIONS = [
  "registered", "updated", "behavior_change_accepted", "status_changed", "promoted", "rolled_back", "pruned",
  "synced", "sync_refused", "granted", "key_issued", "key_rotated", "key_revoked", "transferred",
  "resolved", "drained", "resumed",
];

function details({ detail }) {
  const write = ([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`;
  const entries = Object.entries(isObject(detail) ? detail : { detail }).filter(([, value]) => value !== null);
  const line = entries.map(write).join(" · ");
  return h("span", { class: "muted", title: line }, line);
}

export const audit = async (page) => [
  header("Audit log", { about: "Every change to skills, grants, keys and agents, the newest first." }),
  await list(page, {
    filters: [
      { name: "subject", label: "Exact subject" },
      { name: "actor", label: "Exact key" },
      { name: "action", label: "Action", options: ACTIONS },
    ],
    load: (query) => api.get("audit", query).then(({ entries, next }) => [entries, next]),
    columns: [
      ["When", ({ at }) => moment(at), "extra"],
      ["Action", ({ action, actor }) => twoLines(sentence(action), `by ${actor ?? "the host"}`)],
      ["Subject", ({ subject }) => mono(subject)],
      ["Details", details, "grow extra"],
    ],
    nothing: ["Nothing has happened yet", null, "audit"],
  }),
];
