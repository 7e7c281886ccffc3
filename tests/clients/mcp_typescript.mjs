// Lists and calls tools with both majors of the official TypeScript SDK, and prints what it saw.
// The one argument is a plan, as tests/e2e/interfaces/mcp/sdks.rs writes it.

import * as v2 from "@modelcontextprotocol/client";
import * as v2Stdio from "@modelcontextprotocol/client/stdio";
import * as v1 from "@modelcontextprotocol/sdk/client/index.js";
import * as v1Stdio from "@modelcontextprotocol/sdk/client/stdio.js";
import * as v1Types from "@modelcontextprotocol/sdk/types.js";
import * as v1Http from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const plan = JSON.parse(process.argv[2]);
// The first major names a handler by its schema, and the second by its method.
const schemas = {
  "sampling/createMessage": v1Types.CreateMessageRequestSchema,
  "elicitation/create": v1Types.ElicitRequestSchema,
  "roots/list": v1Types.ListRootsRequestSchema,
  "notifications/message": v1Types.LoggingMessageNotificationSchema,
};
const answers = {
  "sampling/createMessage": ({ params }) => ({
    role: "assistant",
    model: "echo",
    content: params.messages[0].content,
  }),
  "elicitation/create": ({ params }) => ({ action: "accept", content: { name: params.message } }),
  "roots/list": () => ({ roots: [{ uri: "file:///work" }] }),
};
const capabilities = { sampling: {}, elicitation: {}, roots: {} };
const sdks = [
  { ...v1, ...v1Stdio, ...v1Http, options: {}, legacy: true },
  { ...v2, ...v2Stdio, options: { versionNegotiation: { mode: { pin: "2026-07-28" } } } },
];

async function session(server, sdk) {
  const requestInit = { headers: { Authorization: `Bearer ${plan.token}` } };
  const transport = server.url
    ? new sdk.StreamableHTTPClientTransport(new URL(server.url), { requestInit })
    : new sdk.StdioClientTransport(server);
  // The first major tells the agreed version only to a transport that asks.
  let agreed;
  const tell = transport.setProtocolVersion?.bind(transport);
  transport.setProtocolVersion = (version) => {
    agreed = version;
    tell?.(version);
  };
  const client = new sdk.Client({ name: "test", version: "1" }, { ...sdk.options, capabilities });
  const named = (method) => (sdk.legacy ? schemas[method] : method);
  for (const [method, answer] of Object.entries(answers)) {
    client.setRequestHandler(named(method), answer);
  }
  const [logs, progress] = [[], []];
  client.setNotificationHandler(named("notifications/message"), (log) => logs.push(log.params.data));
  await client.connect(transport, { timeout: 300_000 });
  const { tools } = await client.listTools();
  const results = [];
  const options = { timeout: 300_000, onprogress: (report) => progress.push(report.progress) };
  const _meta = { "io.modelcontextprotocol/logLevel": "info" };
  if (sdk.legacy) await client.setLoggingLevel("info");
  for (const call of plan.calls) {
    const called = sdk.legacy
      ? client.callTool(call, undefined, options)
      : client.callTool({ ...call, _meta }, options);
    results.push(await called);
  }
  const version = client.getNegotiatedProtocolVersion?.() ?? agreed;
  await client.close();
  return { version, tools: tools.map((tool) => tool.name), results, logs, progress };
}

const seen = [];
for (const server of plan.servers) for (const sdk of sdks) seen.push(await session(server, sdk));
console.log(JSON.stringify(seen));
