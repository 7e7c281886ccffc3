// Starts one tool call over HTTP with the official TypeScript SDK, in a revision with `initialize`.
// A line on stdin cancels the call, and the session stays open until stdin ends.
// The one argument is a plan, as tests/e2e/interfaces/mcp/sdks.rs writes it.

import { once } from "node:events";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const { url, token, name, arguments: toolArguments } = JSON.parse(process.argv[2]);
const client = new Client({ name: "test", version: "1" });
const requestInit = { headers: { Authorization: `Bearer ${token}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
const controller = new AbortController();
const options = { signal: controller.signal, timeout: 300_000 };
const call = client.callTool({ name, arguments: toolArguments }, undefined, options);
const settled = Promise.allSettled([call]);
process.stdin.once("data", () => controller.abort());
await Promise.all([settled, once(process.stdin, "end")]);
await client.close();
