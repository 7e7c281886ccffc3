//! Skills' key-value state.

use skillhost_contract::state::{Change, PAGE, Quota};
use skillhost_contract::{Name, Result};

use crate::Store;
use crate::sql::{Row, Sql, params};

/// The keys of one skill, as one group of callers sees them.
#[derive(Debug, Clone)]
pub struct Namespace(String);

impl Namespace {
    pub fn new(skill: &Name, group: &Name) -> Self {
        // No name holds a slash, so no two pairs give the same text.
        Self(format!("{skill}/{group}"))
    }
}

fn value(sql: &mut dyn Sql, namespace: &str, key: &str) -> Result<Option<Vec<u8>>> {
    sql.first(
        "SELECT value FROM state WHERE namespace = ?1 AND name = ?2",
        params![namespace, key],
        Row::bytes,
    )
}

impl Store {
    pub async fn state_value(&self, namespace: Namespace, key: String) -> Result<Option<Vec<u8>>> {
        self.read(move |sql| value(sql, &namespace.0, &key)).await
    }

    pub async fn state_keys(
        &self,
        namespace: Namespace,
        first: String,
        skip: u64,
    ) -> Result<Vec<String>> {
        let skip = i64::try_from(skip).unwrap_or(i64::MAX);
        self.read(move |sql| {
            let page =
                "SELECT name FROM state WHERE namespace = ?1 AND name >= ?4 ORDER BY name LIMIT ?2 OFFSET ?3";
            sql.all(page, params![namespace.0, PAGE as i64, skip, first], Row::text)
        })
        .await
    }

    /// Applies all of the changes or none, and gives the last key's new value.
    pub async fn change_state(
        &self,
        namespace: Namespace,
        limit: u64,
        changes: Vec<(String, Change)>,
    ) -> Result<Option<Vec<u8>>> {
        let Namespace(namespace) = namespace;
        self.write(move |sql| {
            let used = sql.first(
                "INSERT INTO state_usage (namespace, bytes) VALUES (?1, 0)
                 ON CONFLICT (namespace) DO UPDATE SET bytes = state_usage.bytes RETURNING bytes",
                params![namespace],
                Row::integer,
            )?;
            let mut quota = Quota {
                used: used.unwrap_or(0),
                limit,
            };
            let mut last = None;
            for (key, change) in changes {
                last = change.apply(&key, value(sql, &namespace, &key)?.as_deref(), &mut quota)?;
                match &last {
                    Some(value) => sql.execute(
                        "INSERT INTO state (namespace, name, value) VALUES (?1, ?2, ?3)
                         ON CONFLICT (namespace, name) DO UPDATE SET value = ?3",
                        params![namespace, key, value],
                    )?,
                    None => sql.execute(
                        "DELETE FROM state WHERE namespace = ?1 AND name = ?2",
                        params![namespace, key],
                    )?,
                };
            }
            sql.execute(
                "UPDATE state_usage SET bytes = ?2 WHERE namespace = ?1",
                params![namespace, quota.used as i64],
            )?;
            Ok(last)
        })
        .await
    }
}
