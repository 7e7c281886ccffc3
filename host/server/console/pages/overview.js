// What is running, what is failing and what needs a person.

import { api } from "../lib/api.js";
import { h, refresh } from "../lib/dom.js";
import { bytes, compact, count, micros, percent } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { chart } from "../widgets/chart.js";
import { card, empty, header, link, outcome } from "../widgets/parts.js";
import { table } from "../widgets/table.js";
import { ESCALATION, TIME_LEFT } from "./escalations.js";

const MOST_ROWS = 5;
const ALARMING = 0.01;

const tile = (href, label, figure, note, tone) =>
  h("a", { href, class: `card tile ${tone || ""}` }, h("span", {}, label), h("strong", {}, figure), h("small", {}, note));

function tiles({ total, backlog, agents }) {
  const all = agents.healthy + agents.draining + agents.unhealthy;
  const out = [agents.unhealthy && `${count(agents.unhealthy)} unhealthy`, agents.draining && `${count(agents.draining)} draining`];
  return [
    tile("#/calls", "Calls", count(total.calls), total.calls ? `median ${micros(total.p50_us)}` : "none lately"),
    tile("#/calls?failed=true", "Error rate", percent(total.calls ? total.errors / total.calls : null), `${count(total.errors)} failed`, total.errors > total.calls * ALARMING && "bad"),
    tile("#/tasks?status=running", "Tasks running", count(backlog.running), `${count(backlog.pending)} waiting`),
    tile("#/agents", "Healthy agents", count(agents.healthy), out.filter(Boolean).join(", ") || (all ? "all are well" : "none registered"), agents.unhealthy && "warn"),
    tile("#/escalations", "Need a person", count(backlog.escalated), backlog.escalated ? "open the inbox" : "the inbox is empty", backlog.escalated && "warn"),
  ];
}

function charts(stepMs) {
  const rate = (name) => (step) => (step[name] * 1000) / stepMs;
  return [
    chart({ title: "Calls", write: compact, lines: [{ label: "per second", tone: "busy", value: rate("calls") }] }),
    chart({ title: "Errors", write: compact, lines: [{ label: "per second", tone: "bad", value: rate("errors") }] }),
    chart({ title: "Latency", write: micros, least: 100, lines: [
      { label: "p50", tone: "busy", value: (step) => step.p50_us },
      { label: "p99", tone: "warn", value: (step) => step.p99_us },
    ] }),
    chart({ title: "Memory", write: bytes, base: 1024, lines: [{ label: "resident", tone: "good", value: (step) => step.resident_bytes }] }),
  ];
}

const FAILURE_COLUMNS = [
  ["Task type", ({ task_type }) => link(`#/calls?failed=true&task_type=${task_type}`, task_type), "grow"],
  ["Stored", ({ task_type }) => link(`#/tasks?task_type=${task_type}`, "Tasks")],
  ["Error", ({ code }) => outcome(code)],
  ["Count", (failure) => count(failure.count), "number"],
];

export async function overview({ key, signal }) {
  const first = await api.get("overview");
  const [figures, inbox, failing, graphs] = [h("div", { class: "tiles" }), h("div"), h("div"), charts(first.step_ms)];

  async function draw(data) {
    const { tasks } = await api.get("tasks", { status: "escalated", limit: MOST_ROWS });
    refresh(figures, tiles(data));
    // The last step is not over, and would always look like a drop.
    graphs.forEach((graph) => graph.update(data.steps.slice(0, -1), data.step_ms));
    refresh(inbox, tasks.length ? table([ESCALATION, TIME_LEFT], tasks) : empty("Nobody is needed", null, "done"));
    refresh(failing, data.failures.length ? table(FAILURE_COLUMNS, data.failures.slice(0, MOST_ROWS)) : empty("Nothing is failing", null, "done"));
  }

  await draw(first);
  poll(first.step_ms, async () => draw(await api.get("overview")), signal);
  const scope = key.role === "admin" ? "all groups" : `the group ${key.group}`;
  return [
    header("Overview", { about: `The last five minutes on this host, for ${scope}.` }),
    figures,
    h("div", { class: "halves" }, graphs.map((graph) => graph.element)),
    h("div", { class: "halves" }, card("Open escalations", inbox, link("#/escalations", "Inbox")), card("Failing most", failing, link("#/tasks?status=failed", "Failed tasks"))),
  ];
}
