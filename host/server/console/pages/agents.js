// Remote agents and workers.

import { actsAs, api } from "../lib/api.js";
import { NOTHING, ago, count, percent } from "../lib/format.js";
import { confirmed } from "../widgets/dialog.js";
import { list } from "../widgets/list.js";
import { badge, chips, header, mono, muted, twoLines } from "../widgets/parts.js";

const capability = (own) => (own.version ? `${own.task_type}@${own.version}` : (own.task_type ?? own));

function about({ name, node_id, group, protocol }) {
  return [name !== node_id && node_id, protocol === "pull" ? "worker" : "HTTP", group !== "default" && group].filter(Boolean).join(" · ");
}

function drainButton({ node_id, group, drained }) {
  const verb = drained ? "Resume" : "Drain";
  return confirmed(verb, {
    id: `${group}/${node_id}`,
    title: `${verb} ${node_id}?`,
    effect: drained ? "It takes new tasks again." : "It finishes what it has and gets nothing new, whatever its heartbeats say, until you resume it.",
    done: `${node_id} is ${drained ? "resumed" : "drained"}.`,
    act: () => api.put(`agents/${node_id}/drain`, { drained: !drained, group }),
  });
}

export const agents = async (page) => [
  header("Agents", { about: "Agents that the host pushes tasks to, and workers that pull them." }),
  await list(page, {
    filters: [
      { name: "q", label: "Search agents" },
      { name: "status", label: "Status", options: ["healthy", "draining", "unhealthy"] },
    ],
    load: (query) => api.get("fleet", query).then(({ agents, next }) => [agents, next]),
    columns: [
      ["Agent", (agent) => twoLines(agent.name, about(agent)), "grow"],
      ["Status", ({ status, drained, in_flight }) => badge(drained && status === "draining" && !in_flight ? "drained" : status)],
      ["Capabilities", ({ capabilities }) => chips(capabilities.map(capability), 2), "extra"],
      ["Heartbeat", ({ heartbeat_age_ms }) => ago(heartbeat_age_ms), "extra number"],
      ["Running", ({ in_flight }) => count(in_flight), "extra number"],
      ["CPU", ({ cpu_percent }) => (cpu_percent === null ? NOTHING : percent(cpu_percent / 100)), "extra number"],
      ["Success", ({ success_rate }) => percent(success_rate), "extra number"],
      ["Breaker", ({ breaker }) => (breaker === "closed" ? muted("Closed") : badge(breaker)), "extra"],
      ...(actsAs(page.key, "operator") ? [["", drainButton, "number"]] : []),
    ],
    nothing: ["No agents yet", ["An agent joins with ", mono("POST /api/v1/agents"), ", or a worker by asking for a lease."], "agents"],
  }),
];
