// One stored task, and the form that resolves it while it is escalated.

import { actsAs, api } from "../lib/api.js";
import { h, put } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { actionForm, confirmed, toast } from "../widgets/dialog.js";
import { badge, card, facts, header, json, moment, mono, muted, padded } from "../widgets/parts.js";
import { schemaForm } from "../widgets/schema-form.js";
import { attemptSteps, step, timeline } from "../widgets/timeline.js";
import { took } from "./tasks.js";

const REFRESH_MS = 2000;

/** An edge can show a task that its hub holds, though it has no trail of it. */
const load = (id) => api.get(`tasks/${id}/timeline`).catch(async () => ({ task: await api.get(`tasks/${id}`) }));

function lastStep({ task, running_on }) {
  const { status, error, resolved_by, finished_at } = task;
  const isNews = error && error.message !== task.attempts.at(-1)?.error?.message;
  const said = isNews && h("p", { class: "said" }, error.message);
  const head = (title) => [h("strong", {}, title), finished_at && h("span", { class: "muted end" }, moment(finished_at))];
  if (status === "pending") return step("plain", head("Waiting for a provider"));
  if (status === "running") return step("busy", head(running_on ? `Running on ${running_on}` : "Running"));
  if (status === "escalated") return step("warn", head("Waiting for a person"), said);
  if (resolved_by) return step("good", head(`Resolved by ${resolved_by}`));
  return step({ succeeded: "good", failed: "bad", degraded: "warn" }[status] ?? "plain", head(sentence(status)), said);
}

function resolveCard({ task, output_schema }, read) {
  const answer = schemaForm("Result", output_schema);
  const form = actionForm(answer.element, h("button", { class: "primary" }, "Resolve"), async () => {
    await api.post(`tasks/${task.task_id}/resolve`, { result: answer.read() });
    toast("The task is resolved, and its caller has the answer.");
    await read();
  });
  return card("Your answer", padded(form), muted(["Open until ", moment(task.escalated_until)]));
}

function content({ key, section }, data, read) {
  const { task } = data;
  const cancel = confirmed("Cancel task", {
    title: "Cancel this task?",
    effect: "It ends with no result. What a running attempt has already done is not undone.",
    done: "The task is cancelled.",
    danger: true,
    act: () => api.post(`tasks/${task.task_id}/cancel`).then(read),
  });
  return [
    header(task.task_type, { back: section, beside: badge(task.status), about: mono(task.task_id), actions: !task.finished_at && cancel }),
    h("section", { class: "card" }, padded(facts([
      ["Caller", task.caller], ["Group", task.group], ["Priority", sentence(task.priority)], ["Created", moment(task.created_at)], ["Took", took(task)],
    ]))),
    "payload" in task && h("div", { class: "halves top" }, card("Payload", padded(json(task.payload))), actsAs(key, "operator") && resolveCard(data, read)),
    "result" in task && card("Result", padded(json(task.result)), task.route.canned && badge("canned", "warn")),
    "degraded_response" in task && card("Degraded response", padded(json(task.degraded_response))),
    card("Timeline", timeline(attemptSteps(task.attempts, task.created_at), lastStep(data))),
  ];
}

export async function task(page) {
  const element = h("div", { class: "sections" });
  let [stage, hasEnded] = [null, false];

  async function read() {
    if (hasEnded) return;
    const data = await load(page.parts[0]);
    const now = [data.task.status, data.task.attempts.length, data.running_on].join();
    // Drawing it again would wipe a half-written answer.
    if (now === stage || hasEnded) return;
    [stage, hasEnded] = [now, Boolean(data.task.finished_at)];
    put(element, content(page, data, read));
  }

  await read();
  poll(REFRESH_MS, read, page.signal);
  return element;
}
