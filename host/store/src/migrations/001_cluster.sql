-- Only on PostgreSQL. None of this is data: it is what running hosts know of each other.

CREATE TABLE hosts (
    id BIGINT PRIMARY KEY,
    renewed_at TIMESTAMPTZ NOT NULL
);

-- Unlogged, as a message is worth nothing after a crash.
CREATE UNLOGGED TABLE messages (
    id INTEGER PRIMARY KEY,
    recipient BIGINT NOT NULL,
    sent_at TIMESTAMPTZ NOT NULL DEFAULT now(),
    body TEXT NOT NULL
);

CREATE INDEX messages_by_recipient ON messages (recipient);

-- Each rises with every change to what hosts keep a snapshot of.
CREATE TABLE revisions (
    topic TEXT PRIMARY KEY,
    revision BIGINT NOT NULL
);

INSERT INTO revisions VALUES ('agents', 0), ('catalog', 0), ('keys', 0);
