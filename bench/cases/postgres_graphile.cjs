// One handler behind two doors: a skillhost agent, and a graphile-worker task.
// Arguments: the agent's port, the queue's port, and the database's URL.
//
// graphile-worker keeps no result, so the task writes it to a table. Everything that its manual
// offers for speed is on: a local queue, batched completions and `addJobs`. The worker shares the
// server's process, so the waiting request hears of its result with no further query.

const { randomUUID } = require("node:crypto");
const { Logger, makeWorkerUtils, run } = require("graphile-worker");
const { Pool } = require("pg");
const { agent, jsonServer, quote } = require("./quote.cjs");

/** More than the load has connections, so that no job waits for a worker. */
const AT_ONCE = 300;

/** Gives `write` whatever came in while its last call ran, so that many share a commit. */
function grouped(write) {
  let last = Promise.resolve();
  let group;
  return (item) => {
    if (!group) {
      const items = [];
      last = last
        .then(() => new Promise(setImmediate))
        .then(() => {
          group = undefined;
          return write(items);
        });
      group = items;
    }
    group.push(item);
    return last;
  };
}

async function main(agentPort, queuePort, connectionString) {
  const pgPool = new Pool({ connectionString, max: 10 });
  await pgPool.query("CREATE TABLE results (id uuid PRIMARY KEY, result json NOT NULL)");
  const waiting = new Map();
  const record = grouped((rows) =>
    pgPool.query({
      name: "record",
      text: "INSERT INTO results SELECT * FROM json_populate_recordset(null::results, $1) ON CONFLICT DO NOTHING",
      values: [JSON.stringify(rows)],
    }),
  );
  await run({
    pgPool,
    concurrency: AT_ONCE,
    noHandleSignals: true,
    logger: new Logger(() => (level, message) => level === "error" && console.error(message)),
    preset: {
      worker: { localQueue: { size: AT_ONCE + 1 }, completeJobBatchDelay: 50, failJobBatchDelay: 50 },
    },
    taskList: {
      async quote({ id, order }) {
        const result = quote(order);
        await record({ id, result });
        waiting.get(id)?.(result);
        waiting.delete(id);
      },
    },
  });
  const producer = await makeWorkerUtils({ pgPool });
  const publish = grouped((jobs) => producer.addJobs(jobs));
  const queue = jsonServer(
    (order) =>
      new Promise((resolve) => {
        const id = randomUUID();
        waiting.set(id, resolve);
        publish({ identifier: "quote", payload: { id, order } });
      }),
  );
  queue.listen(Number(queuePort), "127.0.0.1", () => agent.listen(Number(agentPort), "127.0.0.1"));
}

main(...process.argv.slice(2));
