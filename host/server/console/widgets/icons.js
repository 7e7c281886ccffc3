// Line icons on a 24-unit grid.

import { h, svg } from "../lib/dom.js";

const PATHS = {
  overview: "M3 12h4l3-8 4 16 3-8h4",
  skills: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  agents: "M4 4h16v6H4zM4 14h16v6H4zM8 7h.01M8 17h.01",
  tasks: "M4 6l1.5 1.5L8 5M4 12l1.5 1.5L8 11M4 18l1.5 1.5L8 17M12 6h8M12 12h8M12 18h8",
  calls: "M13 3L5 14h6l-1 7 8-11h-6z",
  escalations: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
  keys: "M11 13a4 4 0 1 0-5.7 5.7A4 4 0 0 0 11 13zl9-9M16 8l3 3",
  audit: "M6 3h8l5 5v13H6zM14 3v5h5M9.5 13h6M9.5 17h6",
  theme: "M12 3a9 9 0 1 0 9 9 7 7 0 0 1-9-9z",
  exit: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  done: "M5 13l4 4L19 7",
};

export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));

export const brand = () => h("div", { class: "brand" }, h("img", { src: "ui/icon.svg", alt: "" }), "skillhost");
