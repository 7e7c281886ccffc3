// What surrounds every page: the navigation, and who is signed in.

import { actsAs, api, session } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { count } from "./lib/format.js";
import { poll } from "./lib/poll.js";
import { toggleTheme } from "./lib/theme.js";
import { sectionsFor } from "./sections.js";
import { brand, icon } from "./widgets/icons.js";

const BADGE_MS = 10_000;

const tool = (name, label, onclick) =>
  h("button", { class: "quiet square", "aria-label": label, title: label, onclick }, icon(name));

function escalationBadge(key) {
  const badge = h("span", { class: "count", hidden: true });
  const read = async () => {
    const { escalated } = (await api.get("overview")).backlog;
    Object.assign(badge, { textContent: count(escalated), hidden: !escalated });
  };
  if (actsAs(key, "operator")) {
    const again = poll(BADGE_MS, read);
    addEventListener("hashchange", again);
    addEventListener("changed", again);
    again();
  }
  return badge;
}

export function shell(key) {
  const badge = escalationBadge(key);
  const sections = sectionsFor(key);
  const links = sections.map(({ name, title }) =>
    h("a", { href: `#/${name}` }, icon(name), title, name === "escalations" && badge),
  );
  const main = h("main", { tabindex: -1 });
  const offline = h("p", { class: "offline", role: "alert", hidden: true }, "The host does not answer. What you see may be out of date.");
  session.onReachable = (reachable) => (offline.hidden = reachable);
  document.body.replaceChildren(
    h("button", { class: "skip", onclick: () => main.focus() }, "Skip to content"),
    h("aside", {},
      brand(),
      h("nav", { "aria-label": "Sections" }, links),
      h("div", { class: "account" },
        h("div", { class: "who" }, h("strong", {}, key.name), h("small", {}, `${key.role} · ${key.group}`)),
        tool("theme", "Switch between light and dark", toggleTheme),
        tool("exit", "Sign out", session.signOut),
      ),
    ),
    main,
    offline,
    h("div", { id: "toasts", role: "status" }),
  );
  addEventListener("keydown", (event) => {
    const search = main.querySelector("input[type=search]");
    if (event.key !== "/" || !search || event.target.closest("input, textarea, select, dialog")) return;
    event.preventDefault();
    search.focus();
  });
  const markSection = (section) =>
    links.forEach((link, index) => (link.ariaCurrent = sections[index] === section ? "page" : null));
  return { main, markSection };
}
