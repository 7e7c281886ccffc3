// A live table that the host filters and pages. The filters are kept in the address.

import { h, put, refresh } from "../lib/dom.js";
import { count, sentence } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { empty, problem } from "./parts.js";
import { table } from "./table.js";

const PAGE = 50;
const REFRESH_MS = 3000;
const TYPING_MS = 200;

/** A filter with `options` is a menu; each is a value, or a value and its label. */
function control({ name, label, options }, query) {
  const option = (own) => (Array.isArray(own) ? own : [own, sentence(own)]);
  const element = options
    ? h("select", {}, [["", `Any ${label.toLowerCase()}`], ...options.map(option)].map(([value, text]) => h("option", { value }, text)))
    : h("input", { type: "search", placeholder: label, autocomplete: "off", spellcheck: "false" });
  return Object.assign(element, { name, ariaLabel: label, value: query.get(name) ?? "" });
}

/** `load` takes the filters with `limit` and `cursor`, and gives the rows and the next cursor. */
export async function list({ query, signal }, { filters = [], load, columns, nothing }) {
  const controls = filters.map((filter) => control(filter, query));
  const given = () => controls.map(({ name, value }) => [name, value.trim()]).filter(([, value]) => value);
  const [body, range] = [h("div"), h("span", { class: "muted" })];
  const back = h("button", { onclick: () => turnTo(cursors.slice(0, -1)) }, "Previous");
  const forward = h("button", { onclick: () => turnTo([...cursors, next]) }, "Next");
  const pager = h("div", { class: "pager", hidden: true }, range, back, forward);
  let [cursors, next, asked, typing] = [[], null, 0];

  async function read() {
    const mine = ++asked;
    const [rows, after] = await load({ ...Object.fromEntries(given()), limit: PAGE, cursor: cursors.at(-1) });
    if (mine !== asked) return;
    const none = () => (given().length ? empty("Nothing matches", "Try fewer filters.") : empty(...nothing));
    refresh(body, rows.length ? table(columns, rows) : none());
    const first = cursors.length * PAGE;
    range.textContent = rows.length ? `${count(first + 1)} to ${count(first + rows.length)}` : "";
    next = after;
    [back.disabled, forward.disabled, pager.hidden] = [!first, !next, !first && !next];
  }

  function turnTo(page) {
    [cursors, back.disabled, forward.disabled] = [page, true, true];
    return read().catch((error) => put(body, problem(error)));
  }

  function filter() {
    if (signal.aborted) return;
    const search = String(new URLSearchParams(given()));
    history.replaceState(null, "", location.hash.split("?")[0] + (search && `?${search}`));
    turnTo([]);
  }

  function soon() {
    clearTimeout(typing);
    typing = setTimeout(filter, TYPING_MS);
  }

  await turnTo([]);
  addEventListener("changed", poll(REFRESH_MS, read, signal), { signal });
  return h("section", { class: "card" }, controls.length > 0 && h("div", { class: "filters", role: "search", oninput: soon }, controls), body, pager);
}
