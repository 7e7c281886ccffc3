// A line chart of the last few minutes. Pointing at it shows the figures of that moment.

import { h, put, svg } from "../lib/dom.js";
import { span } from "../lib/format.js";

/** A host that has just started still gets an axis of a minute. */
const FEWEST_STEPS = 30;

/** A top for the axis whose half is a round figure too. */
function ceiling(most, base) {
  const unit = base ** Math.max(0, Math.floor(Math.log(most) / Math.log(base)));
  const power = unit * 10 ** Math.floor(Math.log10(most / unit));
  return [1, 2, 4, 6, 8, 10].map((factor) => factor * power).find((top) => top >= most);
}

/** The stretches of a line that have no gap, as points. */
function runs(values, x, y) {
  const all = [[]];
  values.forEach((value, index) => (value === null ? all.push([]) : all.at(-1).push([x(index), y(value)])));
  return all.filter((run) => run.length);
}

/** Each line has a `label`, a `tone`, and a `value` for a step, which is null for a gap. */
export function chart({ title, lines, write, least = 1, base = 10 }) {
  const [legend, scale, axis] = ["legend", "scale", "axis"].map((name) => h("div", { class: name }));
  const drawing = svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `${title} over time` });
  const cursor = h("div", { class: "cursor", hidden: true });
  let [steps, slots, pointer] = [[], FEWEST_STEPS, null];
  const x = (index) => ((slots - steps.length + index) / (slots - 1)) * 100;

  function describe() {
    const index = pointer === null ? -1 : Math.round(pointer * (slots - 1)) - slots + steps.length;
    const step = steps[index] ?? steps.at(-1);
    cursor.hidden = !steps[index];
    cursor.style.left = `${x(index)}%`;
    put(legend,
      steps[index] && h("span", {}, new Date(step.at).toLocaleTimeString()),
      lines.map(({ label, tone, value }) => h("span", {}, h("i", { class: tone }), label, h("strong", {}, write(step && value(step))))),
    );
  }

  function point(event) {
    const box = drawing.getBoundingClientRect();
    pointer = event.type === "pointerleave" ? null : (event.clientX - box.left) / box.width;
    describe();
  }

  function update(fresh, stepMs) {
    [steps, slots] = [fresh, Math.max(FEWEST_STEPS, fresh.length)];
    const top = ceiling(Math.max(least, ...lines.flatMap(({ value }) => steps.map(value))), base);
    const draw = ({ tone, value }) =>
      runs(steps.map(value), x, (own) => 100 - (own / top) * 100).map((run) => [
        lines.length === 1 && svg("path", { class: `area ${tone}`, d: `M${run[0][0]},100L${run.join("L")}V100z` }),
        svg("path", { class: `line ${tone}`, d: `M${run.join("L")}h0` }),
      ]);
    put(drawing, [0, 50, 100].map((y) => svg("path", { class: "rule", d: `M0,${y}H100` })), lines.map(draw));
    put(scale, [write(top), write(top / 2), "0"].map((label) => h("span", {}, label)));
    const whole = slots * stepMs;
    put(axis, h("span", {}, `${span(Math.round(whole / 6e4) * 6e4)} ago`), h("span", {}, "now"));
    describe();
  }

  const element = h("section", { class: "card chart", "aria-label": title },
    h("div", { class: "card-head" }, h("h2", {}, title), legend),
    h("div", { class: "graph" }, scale, h("div", { class: "plot", onpointermove: point, onpointerleave: point }, drawing, cursor), axis),
  );
  return { element, update };
}
