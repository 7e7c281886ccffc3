// A task's attempts in order: why each provider, what it used, what it wrote and what it called.

import { h } from "../lib/dom.js";
import { bytes, compact, micros, plural } from "../lib/format.js";
import { link, meter, mono, muted, outcome, text } from "./parts.js";

const WHY = {
  best: () => "it was the best provider in the first tier that could take the task",
  least_loaded: (equals) => `it was the least loaded of ${equals} equal providers`,
  round_robin: (equals) => `it was next in turn among ${equals} equal providers`,
  random: (equals) => `it was drawn at random from ${equals} equal providers`,
  policy: (equals) => `the routing policy picked it from ${equals} equal providers`,
  demoted: () => "no better provider was free, though its CPU use or success rate had demoted it",
  last_resort: () => "no other provider was left, though it had been failing",
};

export function providerName({ route_to, skill, version, variant }) {
  const own = route_to === "local" && skill ? `${skill}@${version}` : route_to;
  return variant ? `${own} (${variant})` : own;
}

export const attemptedBy = ({ route_to, trail }) => providerName({ ...trail, route_to });

export const meters = (usage, limits) =>
  h("div", { class: "meters" },
    meter("Fuel", usage.fuel, limits.fuel, compact),
    meter("Memory", usage.memory_bytes, limits.memory_bytes, bytes),
    meter("Time", usage.duration_us, limits.duration_us, micros),
  );

export function guestOutput({ logs, denials = [] }) {
  const block = (title, lines) => (lines ? h("details", { open: true }, h("summary", {}, title), text(lines)) : null);
  return [
    block("Refused by the sandbox", denials.join("\n\n")),
    block("Standard output", logs?.stdout),
    block("Log and standard error", logs?.stderr),
    logs?.truncated && muted("The guest wrote more than is kept."),
  ];
}

function tree(trail) {
  const { calls = [], calls_omitted } = trail ?? {};
  const branch = ({ task_type, code, duration_us, attempts }) =>
    h("li", {},
      h("div", { class: "row" }, mono(task_type), outcome(code), muted(attempts.map(attemptedBy).join(", then ")), h("span", { class: "muted end" }, micros(duration_us))),
      attempts.map((attempt) => tree(attempt.trail)),
    );
  if (!calls.length && !calls_omitted) return null;
  return h("ul", { class: "tree" }, calls.map(branch), calls_omitted && h("li", {}, h("div", { class: "row muted" }, `and ${plural(calls_omitted, "more call")}`)));
}

export const step = (tone, head, ...body) => h("li", { class: tone }, h("div", { class: "row" }, head), body);

export function attemptSteps(attempts, since) {
  return attempts.map((attempt, index) => {
    const { trail, error, route_to } = attempt;
    const [name, calls] = [attemptedBy(attempt), tree(trail)];
    const target = route_to === "local" ? trail && `#/skills/${trail.skill}/${trail.version}` : `#/agents?q=${route_to}`;
    const timing = trail && `after ${micros(Math.max(0, new Date(trail.started_at) - new Date(since)) * 1000)} · took ${micros(trail.usage.duration_us)}`;
    return step(error ? "bad" : "good",
      [h("strong", {}, `Attempt ${index + 1}`), target ? link(target, name) : name, outcome(error?.code), h("span", { class: "muted end" }, timing)],
      trail && h("p", { class: "muted" }, `Chosen${index ? " as a fallback" : ""} because ${WHY[trail.why](trail.equals)}.`),
      error?.message ? h("p", { class: "said" }, error.message) : null,
      trail?.limits && meters(trail.usage, trail.limits),
      guestOutput(attempt),
      calls && h("details", { open: true }, h("summary", {}, "Nested calls"), calls),
    );
  });
}

export const timeline = (...steps) => h("ol", { class: "timeline" }, steps);
