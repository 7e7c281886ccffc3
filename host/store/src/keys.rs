//! API keys. Only the hash of a token is ever stored.

use jiff::Timestamp;
use skillhost_contract::audit::AuditEntry;
use skillhost_contract::{Code, Digest, Key, Name, Result};

use crate::cluster::{Topic, announce};
use crate::sql::{Row, json, params};
use crate::writer::Space;
use crate::{Store, audit, nodes};

/// A key that is not revoked, and the hashes of its tokens.
#[derive(Debug, Clone, PartialEq)]
pub struct StoredKey {
    pub key: Key,
    pub token_hash: Digest,
    /// The token before the last rotation, and when it stops being valid.
    pub previous_token: Option<(Digest, Timestamp)>,
}

fn read_key(row: &mut Row) -> Result<StoredKey> {
    let (id, record, token_hash) = (row.parsed()?, row.json()?, row.parsed()?);
    let (previous_hash, expires_ms) = (row.optional(Row::parsed)?, row.optional(Row::integer)?);
    let expires_at = expires_ms.and_then(|ms| Timestamp::from_millisecond(ms).ok());
    Ok(StoredKey {
        key: Key { id, ..record },
        token_hash,
        previous_token: previous_hash.zip(expires_at),
    })
}

const KEY_COLUMNS: &str = "id, record, token_hash, previous_token_hash, previous_token_expires_ms";

impl Store {
    /// The keys that are not revoked.
    pub async fn keys(&self) -> Result<Vec<StoredKey>> {
        let select = format!("SELECT {KEY_COLUMNS} FROM api_keys WHERE token_hash IS NOT NULL");
        self.read(move |sql| sql.all(&select, &[], read_key)).await
    }

    /// Replaces the token of the key `name`. The previous one stays valid until `grace_ends_at`.
    pub async fn rotate_key(
        &self,
        name: Name,
        token_hash: Digest,
        grace_ends_at: Option<Timestamp>,
        entry: AuditEntry,
    ) -> Result<StoredKey> {
        let rotate = format!(
            "UPDATE api_keys SET previous_token_hash = token_hash, previous_token_expires_ms = ?3, token_hash = ?2
             WHERE name = ?1 AND token_hash IS NOT NULL RETURNING {KEY_COLUMNS}"
        );
        self.write_using(Space::Reserved, move |sql| {
            let expires_ms = grace_ends_at.map(Timestamp::as_millisecond);
            let rotated = sql.first(
                &rotate,
                params![name, token_hash.to_string(), expires_ms],
                read_key,
            )?;
            let rotated = rotated
                .ok_or_else(|| Code::NotFound.because(format!("there is no key named {name}")))?;
            audit::append(sql, &entry)?;
            announce(sql, Topic::Keys).map(|()| rotated)
        })
        .await
    }

    /// A revoked key's name may be used again, by a key that inherits nothing from it.
    pub async fn add_key(&self, token_hash: Digest, key: Key, entry: AuditEntry) -> Result<()> {
        self.write(move |sql| {
            let added = sql.execute(
                "INSERT INTO api_keys (name, token_hash, record, id) VALUES (?1, ?2, ?3, ?4)
                 ON CONFLICT (name) DO UPDATE SET token_hash = ?2, record = ?3, id = ?4, previous_token_hash = NULL
                 WHERE api_keys.token_hash IS NULL",
                params![key.name, token_hash.to_string(), json(&key)?, key.id],
            )?;
            nodes::disown(sql, &key.name)?;
            match added {
                0 => Err(Code::Conflict.because(format!("there is already a key named {}: rotate its token, or revoke it first", key.name))),
                _ => audit::append(sql, &entry).and_then(|()| announce(sql, Topic::Keys)),
            }
        })
        .await
    }

    pub async fn revoke_key(&self, name: Name, entry: AuditEntry) -> Result<()> {
        self.write_using(Space::Reserved, move |sql| {
            sql.execute(
                "UPDATE api_keys SET token_hash = NULL WHERE name = ?1",
                params![name],
            )?;
            audit::append(sql, &entry)?;
            announce(sql, Topic::Keys)
        })
        .await
    }
}
