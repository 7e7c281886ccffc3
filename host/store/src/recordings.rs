//! Real calls, kept for the behaviour gate where the operator has asked for that.

use skillhost_contract::gate::RecordedCall;
use skillhost_contract::{Digest, Name, Result};

use crate::Store;
use crate::sql::{Row, json, params};

impl Store {
    /// Keeps a call, and only the newest `most` of its skill and major.
    pub fn record_call(
        &self,
        skill: Name,
        major: u32,
        call: &RecordedCall,
        most: u32,
    ) -> impl Future<Output = Result<()>> + use<> {
        let (major, record) = (i64::from(major), json(call));
        let digest = json(&(&call.example.input, &call.example.variant))
            .map(|key| Digest::of(key).to_string());
        self.write(move |sql| {
            sql.execute(
                "INSERT INTO recordings (skill, major, digest, record) VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING",
                params![skill, major, digest?, record?],
            )?;
            sql.execute(
                "DELETE FROM recordings WHERE skill = ?1 AND major = ?2 AND id <=
                 (SELECT id FROM recordings WHERE skill = ?1 AND major = ?2 ORDER BY id DESC LIMIT 1 OFFSET ?3)",
                params![skill, major, i64::from(most)],
            )
            .map(drop)
        })
    }

    /// Through the writer, so that it has every call whose answer has gone out.
    pub async fn recorded_calls(&self, skill: Name, major: u32) -> Result<Vec<RecordedCall>> {
        self.write(move |sql| {
            sql.all(
                "SELECT record FROM recordings WHERE skill = ?1 AND major = ?2 ORDER BY id",
                params![skill, i64::from(major)],
                Row::json,
            )
        })
        .await
    }

    /// Callers' payloads must not outlive the setting that had them kept.
    pub fn keep_recordings_of(
        &self,
        skills: Vec<Name>,
    ) -> impl Future<Output = Result<()>> + use<> {
        self.write(move |sql| {
            let recorded: Vec<Name> =
                sql.all("SELECT DISTINCT skill FROM recordings", &[], Row::parsed)?;
            for skill in recorded.iter().filter(|skill| !skills.contains(skill)) {
                sql.execute("DELETE FROM recordings WHERE skill = ?1", params![skill])?;
            }
            Ok(())
        })
    }
}
