// The small pieces that pages are made of.

import { h } from "../lib/dom.js";
import { NOTHING, ago, percent, sentence, shortId } from "../lib/format.js";
import { pretty } from "../lib/json.js";
import { icon } from "./icons.js";

const TONES = new Map(Object.entries({
  good: ["active", "succeeded", "healthy", "granted", "allowed"],
  busy: ["running", "staged"],
  warn: ["escalated", "degraded", "deprecated", "draining", "drained", "cooling", "unproven"],
  bad: ["failed", "unhealthy", "removed", "breaking", "not_granted"],
}).flatMap(([tone, states]) => states.map((state) => [state, tone])));

/** Enough to read; a browser takes seconds to lay out megabytes. */
const LONGEST_TEXT = 100_000;

export const badge = (state, tone = TONES.get(state) ?? "plain") => h("span", { class: `badge ${tone}` }, sentence(state));
export const outcome = (code) => (code ? badge(code, "bad") : badge("succeeded"));
export const mono = (text) => h("code", {}, text);
export const muted = (text) => h("span", { class: "muted" }, text);
export const link = (href, ...children) => h("a", { href }, children);
export const idLink = (section, id) => h("a", { href: `#/${section}/${id}`, title: id }, mono(shortId(id)));
export const twoLines = (first, second) => h("div", { class: "lines" }, h("div", {}, first), second && h("small", { title: second }, second));

export function chips(names, most = Infinity) {
  const more = names.length - most;
  const chip = (name) => h("span", { class: "chip" }, name);
  if (!names.length) return muted(NOTHING);
  return h("span", { class: "chips", title: more > 0 && names.join(", ") }, names.slice(0, most).map(chip), more > 0 && muted(`+${more}`));
}

export const when = (at) =>
  h("time", { datetime: at, title: new Date(at).toLocaleString() }, ago(Date.now() - new Date(at)));

export const moment = (at) =>
  h("time", { datetime: at }, new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" }));

export const header = (title, { about, back, beside, actions } = {}) =>
  h("header", {},
    h("div", {},
      back && h("a", { class: "back", href: `#/${back.name}` }, `← ${back.title}`),
      h("div", { class: "title" }, h("h1", {}, title), beside),
      about && h("p", {}, about),
    ),
    actions && h("div", { class: "actions" }, actions),
  );

export const card = (title, body, beside) =>
  h("section", { class: "card", "aria-label": title }, h("div", { class: "card-head" }, h("h2", {}, title), beside), body);

export const padded = (...children) => h("div", { class: "padded" }, children);

export const empty = (title, advice, picture) =>
  h("div", { class: "empty" }, picture && icon(picture), h("strong", {}, title), advice && h("p", {}, advice));

/** Each fact is a label and a value, and is left out if it has no value. */
export const facts = (all) =>
  h("dl", { class: "facts" }, all.filter(([, value]) => value).map(([label, value]) => h("div", {}, h("dt", {}, label), h("dd", {}, value))));

export function text(all) {
  const block = h("pre", { tabindex: 0 }, all.slice(0, LONGEST_TEXT));
  const showAll = ({ target }) => {
    block.textContent = all;
    target.remove();
  };
  return [block, all.length > LONGEST_TEXT && h("button", { onclick: showAll }, "Show the rest")];
}

export const json = (value) => text(pretty(value));

export const problem = ({ code, message }) =>
  h("div", { class: "problem", role: "alert" }, code && h("strong", {}, sentence(code)), h("p", {}, message));

export function meter(label, used, limit, write) {
  const share = limit > 0 ? used / limit : 0;
  return h("div", { class: "meter", title: `${percent(share)} of the limit` },
    h("div", {}, muted(label), h("span", {}, write(used), muted(` of ${write(limit)}`))),
    h("div", { class: "track" }, h("div", { class: share > 0.8 && "near", style: { width: `${Math.min(100, share * 100)}%` } })),
  );
}
