// Builds elements. A string only ever becomes a text node, so users' text stays text.

const isShown = (child) => child !== null && child !== undefined && child !== false;
export const shown = (children) => [children].flat(Infinity).filter(isShown);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    // The content security policy refuses a style attribute, and allows the property.
    else if (name === "style") Object.assign(element.style, value);
    else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...shown(children));
  return element;
}

export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const put = (parent, ...children) => parent.replaceChildren(...shown(children));

const identity = (element) => element.dataset.id ?? element.getAttribute("href");

/** As `put`, for live data: it keeps the focus, and leaves alone what has not changed. */
export function refresh(parent, ...children) {
  const fresh = shown(children);
  const old = [...parent.childNodes];
  if (old.length === fresh.length && old.every((node, index) => node.isEqualNode(fresh[index]))) return;
  const focused = parent.contains(document.activeElement) && identity(document.activeElement);
  const scrolled = parent.querySelector(".scroll")?.scrollLeft;
  parent.replaceChildren(...fresh);
  if (scrolled) parent.querySelector(".scroll")?.scrollTo(scrolled, 0);
  if (!focused) return;
  const same = [...parent.querySelectorAll("a, button")].find((element) => identity(element) === focused);
  same?.focus({ preventScroll: true });
}
