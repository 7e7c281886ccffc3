// The host's services: import { call, config, context, log, state } from "skillhost-sdk";

export const description = "Greets someone by name.";

export const inputSchema = {
  type: "object",
  properties: { name: { type: "string", minLength: 1, description: "Who to greet." } },
  required: ["name"],
};

export const outputSchema = {
  type: "object",
  properties: { message: { type: "string" } },
  required: ["message"],
};

export default function greet({ name }) {
  return { message: `Hello, ${name}!` };
}
