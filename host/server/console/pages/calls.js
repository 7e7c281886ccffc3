// The direct calls that the host still remembers.

import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { NOTHING, micros } from "../lib/format.js";
import { list } from "../widgets/list.js";
import { card, empty, facts, header, idLink, moment, mono, outcome, padded, when } from "../widgets/parts.js";
import { attemptSteps, attemptedBy, timeline } from "../widgets/timeline.js";

export const calls = async (page) => [
  header("Direct calls", { about: "The most recent on this host. Payloads, results and logs are not kept." }),
  await list(page, {
    filters: [
      { name: "task_type", label: "Exact task type" },
      { name: "failed", label: "Outcome", options: [["false", "Succeeded"], ["true", "Failed"]] },
    ],
    load: (query) => api.get("calls", query).then(({ calls, next }) => [calls, next]),
    columns: [
      ["Call", ({ task_id }) => idLink("calls", task_id)],
      ["Type", ({ task_type }) => task_type, "grow"],
      ["Outcome", ({ code }) => outcome(code)],
      ["Provider", ({ attempts }) => (attempts.length ? attemptedBy(attempts.at(-1)) : NOTHING), "extra"],
      ["Caller", ({ caller }) => caller, "extra"],
      ["Took", ({ duration_us }) => micros(duration_us), "extra number"],
      ["Started", ({ started_at }) => when(started_at), "extra number"],
    ],
    nothing: ["No direct calls yet", "Open a skill and try it.", "calls"],
  }),
];

export async function call({ parts: [task_id], section }) {
  const [own] = (await api.get("calls", { task_id })).calls;
  if (!own) return [header("Direct call", { back: section }), empty("This call is no longer remembered", "Newer calls have taken its place.")];
  const steps = attemptSteps(own.attempts, own.started_at);
  return [
    header(own.task_type, { back: section, beside: outcome(own.code), about: mono(task_id) }),
    h("section", { class: "card" }, padded(facts([
      ["Caller", own.caller], ["Group", own.group], ["Started", moment(own.started_at)], ["Took", micros(own.duration_us)],
    ]))),
    card("Timeline", steps.length ? timeline(steps) : empty("No provider was tried", "The caller was told why.")),
  ];
}
