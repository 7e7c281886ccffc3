CREATE TABLE components (
    digest TEXT PRIMARY KEY,
    wasm BYTEA NOT NULL
);

CREATE TABLE skills (
    name TEXT NOT NULL,
    version TEXT NOT NULL,
    component TEXT,
    record TEXT NOT NULL,
    PRIMARY KEY (name, version)
);

-- A skill's name is a task type too. The revision rises with every change to one of its versions.
CREATE TABLE task_types (
    name TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    first_major BIGINT,
    default_major BIGINT,
    revision BIGINT NOT NULL
);

-- A revoked key keeps its row and loses its hash.
CREATE TABLE api_keys (
    name TEXT PRIMARY KEY,
    token_hash TEXT UNIQUE,
    record TEXT NOT NULL
);

CREATE TABLE state (
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    value BYTEA NOT NULL,
    PRIMARY KEY (namespace, name)
);

CREATE TABLE state_usage (
    namespace TEXT PRIMARY KEY,
    bytes BIGINT NOT NULL
);

CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value BYTEA NOT NULL
);

CREATE TABLE agents (
    group_name TEXT NOT NULL,
    node_id TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (group_name, node_id)
);

-- `settled_ms` is set once the task has ended and nobody is left to tell.
-- `owner` is the host that runs it.
CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    caller TEXT NOT NULL,
    group_name TEXT NOT NULL,
    task_type TEXT NOT NULL,
    idempotency_key TEXT,
    owner BIGINT NOT NULL DEFAULT 0,
    status TEXT NOT NULL,
    attempt BIGINT NOT NULL,
    created_ms BIGINT NOT NULL,
    settled_ms BIGINT,
    progress TEXT NOT NULL,
    ticket TEXT NOT NULL
);

CREATE UNIQUE INDEX tasks_by_idempotency_key ON tasks (caller, idempotency_key)
    WHERE idempotency_key IS NOT NULL;
CREATE INDEX tasks_by_settling ON tasks (settled_ms);
CREATE INDEX tasks_by_caller ON tasks (caller, id);

-- `stem` is the subject without its version.
CREATE TABLE audit (
    id INTEGER PRIMARY KEY,
    actor TEXT,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    stem TEXT NOT NULL,
    record TEXT NOT NULL
);

CREATE INDEX audit_of_grants ON audit (subject, id) WHERE action = 'granted';

CREATE TABLE recordings (
    id INTEGER PRIMARY KEY,
    skill TEXT NOT NULL,
    major BIGINT NOT NULL,
    digest TEXT NOT NULL,
    record TEXT NOT NULL,
    UNIQUE (skill, major, digest)
);

-- An edge's tasks. `sends` counts the sends that may have reached the hub, each before it begins.
CREATE TABLE edge_tasks (
    id TEXT PRIMARY KEY,
    caller TEXT NOT NULL,
    group_name TEXT NOT NULL,
    task_type TEXT NOT NULL,
    idempotency_key TEXT,
    stage TEXT NOT NULL,
    sends BIGINT NOT NULL,
    timeout_ms BIGINT,
    bytes BIGINT NOT NULL,
    status TEXT NOT NULL,
    ended_ms BIGINT,
    last_view TEXT NOT NULL,
    ticket TEXT NOT NULL,
    UNIQUE (caller, idempotency_key)
);

CREATE INDEX edge_tasks_by_stage ON edge_tasks (stage, caller, bytes);
CREATE INDEX edge_tasks_by_ending ON edge_tasks (ended_ms);

-- The hub knows an edge's nodes under one key. A label is a node's id or its name.
CREATE TABLE edge_nodes (
    label TEXT PRIMARY KEY,
    node_id TEXT NOT NULL,
    key_name TEXT NOT NULL
);
