// Signs in, and shows the page that the address names.

import { api, session } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { applyTheme } from "./lib/theme.js";
import { signIn } from "./pages/sign-in.js";
import { sectionsFor } from "./sections.js";
import { shell } from "./shell.js";
import { empty, header, problem } from "./widgets/parts.js";

let leaving = new AbortController();

async function show(main, key, markSection) {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [name, ...parts] = path.split("/").filter(Boolean);
  const sections = sectionsFor(key);
  const section = name ? sections.find((known) => known.name === name) : sections[0];
  const page = parts.length ? section?.detail : section?.list;
  markSection(section);
  document.title = [parts[0], section?.title, "skillhost"].filter(Boolean).join(" · ");
  const reload = () => signal.aborted || show(main, key, markSection);
  let content = [header("Not found"), empty("There is no such page", "Or this key's role may not see it.")];
  try {
    if (page) content = await page({ key, parts, query: new URLSearchParams(query), signal, reload, section });
  } catch (error) {
    content = [header(section.title), problem(error)];
  }
  if (signal.aborted) return;
  main.replaceChildren(h("div", { class: "page" }, content));
  main.focus({ preventScroll: true });
}

applyTheme();
const key = (session.token && (await api.get("whoami").catch(() => null))) || (await signIn());
session.onRefused = session.signOut;
const { main, markSection } = shell(key);
addEventListener("hashchange", () => {
  document.querySelector("dialog")?.close();
  show(main, key, markSection).then(() => scrollTo(0, 0));
});
show(main, key, markSection);
