-- A key's identity is its id. A key of format 1 has its name as its id, so `tasks.caller` and
-- `edge_tasks.caller`, which hold ids from this format on, need no change.
ALTER TABLE api_keys ADD COLUMN id TEXT NOT NULL DEFAULT '';
UPDATE api_keys SET id = name;

-- The token before the last rotation, and when it stops being valid.
ALTER TABLE api_keys ADD COLUMN previous_token_hash TEXT;
ALTER TABLE api_keys ADD COLUMN previous_token_expires_ms BIGINT;

-- `owner` remains as the name of that key.
ALTER TABLE task_types ADD COLUMN owner_id TEXT NOT NULL DEFAULT '';
UPDATE task_types SET owner_id = owner;

-- The task types that a node provided before any skill did, each with that node's key.
CREATE TABLE agent_task_types (
    name TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    owner_id TEXT NOT NULL
);
