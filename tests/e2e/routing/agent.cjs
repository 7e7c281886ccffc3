// An idempotent agent in a process of its own. Arguments: the host's URL, a token, a node id.

const [host, token, node_id] = process.argv.slice(2);

const post = (path, body) =>
  fetch(`${host}/api/v1/${path}`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify(body),
  }).then((response) => response.text());

const server = require("node:http").createServer((request, response) => {
  request.resume().on("end", () => setTimeout(() => response.end("{}"), 30));
});
server.listen(0, "127.0.0.1", async () => {
  const endpoint = `http://127.0.0.1:${server.address().port}`;
  await post("agents", { node_id, endpoint, capabilities: ["work.do"], ttl: 4, idempotent: true });
  setInterval(() => post(`agents/${node_id}/heartbeat`, { status: "healthy" }), 200);
});
