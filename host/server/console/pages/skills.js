// Every version that the key may see.

import { api } from "../lib/api.js";
import { confirmed } from "../widgets/dialog.js";
import { list } from "../widgets/list.js";
import { badge, chips, header, link, mono, twoLines, when } from "../widgets/parts.js";

/** An operator promotes a staged version from the list, as its page is for those who may call it. */
const awaitsOperator = ({ role }, { status }) => role === "operator" && status === "staged";

const promote = ({ name, version }) =>
  confirmed("Promote", {
    id: `${name}/${version}`,
    title: `Promote ${name} ${version}?`,
    effect: `It becomes active for every caller of ${parseInt(version)}.x.`,
    done: `${name} ${version} is active.`,
    act: () => api.put(`skills/${name}/${version}/status`, { status: "active" }),
  });

const title = (key, own) => (awaitsOperator(key, own) ? own.name : link(`#/skills/${own.name}/${own.version}`, own.name));

export const skills = async (page) => [
  header("Skills", {
    about: "Components that this host runs, and contracts that agents provide.",
    actions: page.key.role === "operator" && link("#/skills?status=staged", "Awaiting promotion"),
  }),
  await list(page, {
    filters: [
      { name: "q", label: "Search skills" },
      { name: "status", label: "Status", options: ["active", "staged", "draft", "deprecated", "disabled"] },
    ],
    load: (query) => api.get("skills", query).then(({ skills, next }) => [skills, next]),
    columns: [
      ["Skill", (own) => twoLines(title(page.key, own), own.description), "grow"],
      ["Version", ({ version }) => mono(version)],
      ["Status", ({ status }) => badge(status)],
      ["Runs", ({ component }) => (component ? "In the sandbox" : "On agents"), "extra"],
      ["Tags", ({ tags }) => chips(tags, 2), "extra"],
      ["Registered", ({ registered_at }) => when(registered_at), "extra number"],
      ...(page.key.role === "operator" ? [["", (own) => awaitsOperator(page.key, own) && promote(own), "number"]] : []),
    ],
    nothing: ["No skills yet", ["Register one with ", mono("skillhost register --file skill.yaml")], "skills"],
  }),
];
