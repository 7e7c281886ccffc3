// Stored tasks.

import { api } from "../lib/api.js";
import { NOTHING, count, micros, sentence } from "../lib/format.js";
import { list } from "../widgets/list.js";
import { badge, header, idLink, mono, muted, when } from "../widgets/parts.js";
import { providerName } from "../widgets/timeline.js";

export const took = ({ created_at, finished_at }) => finished_at && micros((new Date(finished_at) - new Date(created_at)) * 1000);

const STATUSES = ["pending", "running", "escalated", "succeeded", "failed", "degraded", "cancelled"];

export const tasks = async (page) => [
  header("Tasks", { about: "Stored tasks, the newest first." }),
  await list(page, {
    filters: [{ name: "task_type", label: "Exact task type" }, { name: "status", label: "Status", options: STATUSES }],
    load: (query) => api.get("tasks", query).then(({ tasks, next }) => [tasks, next]),
    columns: [
      ["Task", ({ task_id }) => idLink("tasks", task_id)],
      ["Type", ({ task_type }) => task_type, "grow"],
      ["Status", ({ status }) => badge(status)],
      ["Provider or error", ({ route, error }) => (route ? providerName(route) : muted(error ? sentence(error.code) : NOTHING)), "extra"],
      ["Caller", ({ caller }) => caller, "extra"],
      ["Attempts", ({ attempts }) => count(attempts.length), "extra number"],
      ["Took", (task) => took(task) ?? NOTHING, "extra number"],
      ["Created", ({ created_at }) => when(created_at), "extra number"],
    ],
    nothing: ["No stored tasks yet", ["Send one with ", mono("POST /api/v1/tasks")], "tasks"],
  }),
];
