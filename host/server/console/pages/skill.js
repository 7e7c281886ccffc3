// One version of a skill.

import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { badge, card, chips, facts, header, link, mono, muted, padded, when } from "../widgets/parts.js";
import { table } from "../widgets/table.js";
import { contract } from "./skill/contract.js";
import { grant } from "./skill/grant.js";
import { releaseActions } from "./skill/release.js";
import { tryIt } from "./skill/try.js";

const MOST_VERSIONS = 1000;

function versionTable({ versions, current }) {
  return card("Versions", table([
    ["Version", ({ name, version }) => [link(`#/skills/${name}/${version}/versions`, mono(version)), version === current?.version && [" ", badge("default", "busy")]]],
    ["Status", ({ status }) => badge(status)],
    ["Note", (own) => own.accepted_behavior_change ? `Behaviour changed: ${own.accepted_behavior_change}` : muted(own.pruned ? "Its component was pruned" : ""), "grow extra"],
    ["By", ({ registered_by }) => registered_by, "extra"],
    ["Registered", ({ registered_at }) => when(registered_at), "number"],
  ], versions));
}

const TABS = [
  ["contract", "Contract", contract],
  ["try", "Try it", tryIt],
  ["limits", "Grant and usage", grant, ({ review }) => review.usage.length > 0],
  ["versions", "Versions", versionTable],
];

export async function skill(page) {
  const [name, asked, tabName] = page.parts;
  const { skills } = await api.get("skills", { name, limit: MOST_VERSIONS });
  const versions = skills.filter((own) => own.name === name);
  const path = `skills/${name}/${asked ?? versions[0]?.version ?? "1"}`;
  const [detail, review] = await Promise.all([api.get(path), api.get(`${path}/review`)]);
  const current = versions.find(({ status, version }) => status === "active" && parseInt(version) === review.default_major);
  const subject = { ...page, path, detail, review, versions, current };
  const tabs = TABS.filter(([, , , applies]) => applies?.(subject) ?? true);
  const open = tabs.find(([own]) => own === tabName) ?? tabs[0];
  return [
    header(name, {
      back: page.section,
      about: detail.description,
      beside: [h("span", { class: "version" }, detail.version), badge(detail.status), detail.version === current?.version && badge("default", "busy")],
      actions: review.may_steer && releaseActions(subject),
    }),
    h("section", { class: "card" }, padded(facts([
      ["Task type", mono(detail.task_type)],
      ["Runs", detail.component ? "In the sandbox" : "On agents"],
      ["Owner", detail.owner],
      ["Registered", [when(detail.registered_at), ` by ${detail.registered_by}`]],
      ["Commit", detail.commit && mono(detail.commit.slice(0, 12))],
      ["Variants", Object.keys(detail.variants).length > 0 && chips(Object.keys(detail.variants))],
      ["Tags", detail.tags.length > 0 && chips(detail.tags)],
    ]))),
    h("nav", { class: "tabs", "aria-label": "About this version" },
      tabs.map((tab) => h("a", { href: `#/${path}/${tab[0]}`, "aria-current": tab === open && "page" }, tab[1])),
    ),
    await open[2](subject),
  ];
}
