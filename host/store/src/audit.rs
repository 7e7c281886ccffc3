//! The audit log. An entry is committed with the change that it describes.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};
use skillhost_contract::audit::{Action, AuditEntry, AuditPage, AuditQuery};
use skillhost_contract::{Digest, Name, Result};

use crate::Store;
use crate::sql::{self, Row, Sql, params};
use crate::writer::Space;

const DEFAULT_PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;

/// The most JSON text in an entry's `detail`.
const MAX_DETAIL_BYTES: usize = 8192;

/// The most that is kept of a subject, and of a value that `detail` has no room for.
const MAX_EXCERPT_BYTES: usize = 256;

/// Entries that one transaction deletes.
const PURGE_BATCH_SIZE: i64 = 200;

/// The last logged grant of each skill, with which the configuration is compared.
const LATEST_GRANT_IDS: &str =
    "SELECT MAX(id) FROM audit WHERE action = 'granted' GROUP BY subject";

/// An entry for something that happens now.
pub fn entry(
    actor: Option<&Name>,
    action: Action,
    subject: impl ToString,
    detail: Value,
) -> AuditEntry {
    AuditEntry {
        at: Timestamp::now(),
        actor: actor.cloned(),
        action,
        subject: subject.to_string(),
        detail,
    }
}

fn get_excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_EXCERPT_BYTES)]
}

/// Returns `detail` within [`MAX_DETAIL_BYTES`]. Its largest fields are replaced by summaries, or
/// else the whole of it is. A summary has a hash, so different details stay different.
fn limit_detail(detail: &Value) -> Value {
    let get_size = |value: &Value| value.to_string().len();
    let summarize = |value: &Value| {
        let text = value.to_string();
        json!({"truncated": get_excerpt(&text), "bytes": text.len(), "digest": Digest::of(&text)})
    };
    let (mut limited, mut size) = (detail.clone(), get_size(detail));
    if size > MAX_DETAIL_BYTES
        && let Some(fields) = limited.as_object_mut()
    {
        let mut values = Vec::from_iter(fields.values_mut());
        values.sort_by_cached_key(|value| get_size(value));
        while size > MAX_DETAIL_BYTES
            && let Some(largest) = values.pop()
        {
            let summary = summarize(largest);
            size = size - get_size(largest) + get_size(&summary);
            *largest = summary;
        }
    }
    match size > MAX_DETAIL_BYTES {
        true => summarize(detail),
        false => limited,
    }
}

pub(crate) fn append(sql: &mut dyn Sql, entry: &AuditEntry) -> Result<()> {
    let entry = &AuditEntry {
        at: entry.at,
        actor: entry.actor.clone(),
        action: entry.action,
        subject: get_excerpt(&entry.subject).into(),
        detail: limit_detail(&entry.detail),
    };
    let (actor, stem) = (
        entry.actor.as_ref().map(Name::to_string),
        entry.subject.split('@').next().unwrap_or_default(),
    );
    sql.execute(
        "INSERT INTO audit (actor, action, subject, stem, record) VALUES (?1, ?2, ?3, ?4, ?5)",
        params![
            actor,
            <&str>::from(entry.action),
            entry.subject,
            stem,
            sql::json(entry)?
        ],
    )
    .map(drop)
}

impl Store {
    pub fn audit(&self, entry: AuditEntry) -> impl Future<Output = Result<()>> + use<> {
        self.write(move |sql| append(sql, &entry))
    }

    /// Logs each skill whose grant differs from the last one logged, so that an edit made while
    /// the host was down is found too.
    pub fn audit_grants(
        &self,
        grants: BTreeMap<Name, Value>,
    ) -> impl Future<Output = Result<()>> + use<> {
        self.write(move |sql| {
            let logged = format!("SELECT record FROM audit WHERE id IN ({LATEST_GRANT_IDS})");
            let logged: Vec<AuditEntry> = sql.all(&logged, &[], Row::json)?;
            let logged: BTreeMap<&str, &Value> = logged
                .iter()
                .map(|entry| (entry.subject.as_str(), &entry.detail))
                .collect();
            let nothing = json!({});
            let skills: std::collections::BTreeSet<&str> = logged
                .keys()
                .copied()
                .chain(grants.keys().map(|name| &**name))
                .collect();
            for skill in skills {
                let now = grants.get(skill).unwrap_or(&nothing);
                if limit_detail(now) != limit_detail(logged.get(skill).unwrap_or(&&nothing)) {
                    append(sql, &entry(None, Action::Granted, skill, now.clone()))?;
                }
            }
            Ok(())
        })
    }

    /// Deletes the entries from before `cutoff`, except each skill's latest grant.
    pub async fn purge_audit(&self, cutoff: Timestamp) -> Result<()> {
        // Usually nothing has expired, and the oldest entry shows that.
        let mut batch_size = 1;
        loop {
            let select = format!(
                "SELECT id, record FROM audit WHERE id NOT IN ({LATEST_GRANT_IDS}) ORDER BY id LIMIT ?1"
            );
            let read_time = |row: &mut Row| Ok((row.integer()?, row.json::<AuditEntry>()?.at));
            let oldest: Vec<(i64, Timestamp)> = self
                .read(move |sql| sql.all(&select, params![batch_size], read_time))
                .await?;
            let expired = oldest.into_iter().take_while(|(_, at)| *at < cutoff);
            let Some((last_id, _)) = expired.last() else {
                return Ok(());
            };
            let delete =
                format!("DELETE FROM audit WHERE id <= ?1 AND id NOT IN ({LATEST_GRANT_IDS})");
            self.write_using(Space::Reserved, move |sql| {
                sql.execute(&delete, params![last_id])
            })
            .await?;
            batch_size = PURGE_BATCH_SIZE;
        }
    }

    pub async fn audit_page(&self, query: AuditQuery) -> Result<AuditPage> {
        let limit = query.limit.unwrap_or(DEFAULT_PAGE).clamp(1, LARGEST_PAGE);
        let (actor, action) = (
            query.actor.map(|name| name.to_string()),
            query.action.map(|action| action.to_string()),
        );
        self.read(move |sql| {
            let mut rows: Vec<(i64, AuditEntry)> = sql.all(
                "SELECT id, record FROM audit
                 WHERE id < ?1 AND actor IS NOT DISTINCT FROM COALESCE(?2, actor) AND action = COALESCE(?3, action)
                   AND COALESCE(?4, stem) IN (stem, subject)
                 ORDER BY id DESC LIMIT ?5",
                params![query.cursor.unwrap_or(i64::MAX), actor, action, query.subject, limit as i64 + 1],
                |row| Ok((row.integer()?, row.json()?)),
            )?;
            let next = (rows.len() > limit).then(|| rows[limit - 1].0);
            rows.truncate(limit);
            Ok(AuditPage { entries: rows.into_iter().map(|(_, entry)| entry).collect(), next })
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn detail_of_any_shape_is_limited_and_keeps_its_small_fields() {
        let long_text = "\"发\u{0}".repeat(10_000);
        let many_fields = Value::from_iter((0..5000).map(|index| (index.to_string(), index)));
        let one_large_field = json!({"to": "staged", "reason": long_text});
        for detail in [json!(long_text), many_fields, one_large_field.clone()] {
            let limited = limit_detail(&detail);
            assert!(limited.to_string().len() <= MAX_DETAIL_BYTES);
            assert_eq!(limit_detail(&limited), limited);
        }
        let limited = limit_detail(&one_large_field);
        assert_eq!(limited["to"], "staged");
        let with_other_ending = json!({"to": "staged", "reason": long_text + "x"});
        assert_ne!(limit_detail(&with_other_ending), limited);
    }
}
