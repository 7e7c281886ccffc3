// The work that every Node contender does, and a skillhost agent that does it.

const http = require("node:http");

function quote({ item, quantity, unit_price }) {
  const discounted = quantity >= 10;
  const total = unit_price * quantity * (discounted ? 0.9 : 1);
  return { item, total: Math.round(total * 100) / 100, discounted };
}

/** A server that answers each POST with `answer` of its JSON body. */
function jsonServer(answer) {
  return http.createServer((request, response) => {
    if (request.method !== "POST") return response.end();
    const chunks = [];
    request.on("data", (chunk) => chunks.push(chunk));
    request.on("end", async () => {
      const result = await answer(JSON.parse(Buffer.concat(chunks)));
      response.setHeader("content-type", "application/json");
      response.end(JSON.stringify(result));
    });
  });
}

module.exports = { agent: jsonServer(({ payload }) => quote(payload)), jsonServer, quote };
