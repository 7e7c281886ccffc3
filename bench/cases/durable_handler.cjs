// One handler behind two doors: a skillhost agent, and a Restate service.
// Arguments: the agent's port, then the service's.

const http2 = require("node:http2");
const restate = require("@restatedev/restate-sdk");
const { agent, quote } = require("./quote.cjs");

const orders = restate.service({
  name: "orders",
  handlers: { quote: async (_context, order) => quote(order) },
});
// The SDK would otherwise log two lines for each call.
const service = http2.createServer(
  restate.createEndpointHandler({ services: [orders], logger: () => {} }),
);

const [agentPort, servicePort] = process.argv.slice(2).map(Number);
service.listen(servicePort, "127.0.0.1", () => agent.listen(agentPort, "127.0.0.1"));
