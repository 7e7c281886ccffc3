import { basename } from "node:path";

import { InvalidInput, Unavailable, call, config, context, log, state } from "skillhost-sdk";

import { GREETING } from "./neighbour.js";

export const description = "Tries one of the host's services.";

export const inputSchema = {
  type: "object",
  properties: { do: { type: "string", description: "Which one, by name." } },
  required: ["do"],
};

export const outputSchema = { type: "object" };

const actions = {
  echo: (value) => ({ value, greeting: basename(`/a/${GREETING}`) }),
  async sample() {
    const before = performance.now();
    await new Promise((resolve) => setTimeout(resolve, 20));
    return {
      random: {
        math: Math.random(),
        values: crypto.getRandomValues(new Uint8Array(8)).join(),
        uuid: crypto.randomUUID(),
      },
      now_ms: Date.now(),
      slept_ms: performance.now() - before,
    };
  },
  work() {
    let sum = 0;
    for (let n = 0; n < 15_000_000; n++) sum += n * n;
    return { sum };
  },
  context: () => ({ caller: context().caller, task: context().taskId, locale: config.get("locale") }),
  call: ({ task, payload }) => ({ value: call(task, payload) }),
  async fetch(url) {
    const body = JSON.stringify({ text: "é".repeat(5000) });
    const response = await fetch(url, { method: "POST", headers: { Authorization: "own" }, body });
    return { status: response.status, json: await response.json() };
  },
  state() {
    state.set("text", "é");
    state.set("gone", new Uint8Array(1));
    state.delete("gone");
    return { count: state.increment("count"), text: state.getText("text"), keys: state.keys().sort() };
  },
  log() {
    console.log("printed");
    log.warn("logged");
    return {};
  },
  fail(value) {
    throw new ({ input: InvalidInput, down: Unavailable }[value] ?? RangeError)("on purpose");
  },
};

export default (input) => actions[input.do](input.value);
