// The console's sections. The host checks roles too: this only hides what it would refuse.

import { actsAs } from "./lib/api.js";
import { agents } from "./pages/agents.js";
import { audit } from "./pages/audit.js";
import { call, calls } from "./pages/calls.js";
import { escalations } from "./pages/escalations.js";
import { keys } from "./pages/keys.js";
import { overview } from "./pages/overview.js";
import { skill } from "./pages/skill.js";
import { skills } from "./pages/skills.js";
import { task } from "./pages/task.js";
import { tasks } from "./pages/tasks.js";

const SECTIONS = [
  { name: "overview", title: "Overview", role: "operator", list: overview },
  { name: "skills", title: "Skills", list: skills, detail: skill },
  { name: "agents", title: "Agents", list: agents },
  { name: "tasks", title: "Tasks", list: tasks, detail: task },
  { name: "calls", title: "Direct calls", list: calls, detail: call },
  { name: "escalations", title: "Escalations", role: "operator", list: escalations, detail: task },
  { name: "keys", title: "Keys", role: "admin", list: keys },
  { name: "audit", title: "Audit log", role: "admin", list: audit },
];

export const sectionsFor = (key) => SECTIONS.filter(({ role }) => !role || actsAs(key, role));
