// Tasks that wait for a person.

import { api } from "../lib/api.js";
import { shortId, span } from "../lib/format.js";
import { list } from "../widgets/list.js";
import { header, link, mono, twoLines, when } from "../widgets/parts.js";

export const ESCALATION = ["Task", ({ task_id, task_type, error }) => twoLines(link(`#/escalations/${task_id}`, task_type), error?.message), "grow"];
export const TIME_LEFT = ["Time left", ({ escalated_until }) => span(new Date(escalated_until) - Date.now()), "number"];

export const escalations = async (page) => [
  header("Escalations", { about: "No provider could answer these. Their callers are waiting for a person." }),
  await list(page, {
    filters: [{ name: "task_type", label: "Exact task type" }],
    load: (query) => api.get("tasks", { ...query, status: "escalated" }).then(({ tasks, next }) => [tasks, next]),
    columns: [
      ESCALATION,
      ["ID", ({ task_id }) => mono(shortId(task_id)), "extra"],
      ["Caller", ({ caller }) => caller, "extra"],
      ["Created", ({ created_at }) => when(created_at), "extra number"],
      TIME_LEFT,
    ],
    nothing: ["Nobody is needed", ["A task comes here when its providers fail and its type has ", mono("escalate"), " in skillhost.toml."], "done"],
  }),
];
