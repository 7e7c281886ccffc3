//! Which of an edge's keys each of its nodes at the hub belongs to. A label is a node's id or name.

use skillhost_contract::agent::anothers_node;
use skillhost_contract::{Code, Name, Result};

use crate::sql::{Row, Sql, params};
use crate::{HostId, Store};

/// Each label with its key, which is NULL once that has been revoked.
const OWNERS: &str = "SELECT api_keys.name, label FROM edge_nodes
                      LEFT JOIN api_keys ON api_keys.name = key_name AND token_hash IS NOT NULL";

/// A label that is taken.
#[derive(Debug, PartialEq)]
pub struct Claim {
    /// `None` once the key has been revoked.
    pub key: Option<Name>,
    pub label: String,
}

fn read_claim(row: &mut Row) -> Result<Claim> {
    Ok(Claim {
        key: row.optional(Row::parsed)?,
        label: row.text()?,
    })
}

fn owner(sql: &mut dyn Sql, label: &str) -> Result<Option<Name>> {
    let claim = sql.first(
        &format!("{OWNERS} WHERE label = ?1"),
        params![label],
        read_claim,
    )?;
    Ok(claim.and_then(|claim| claim.key))
}

/// Keeps a new key from inheriting the nodes of a revoked one that had its name.
pub(crate) fn disown(sql: &mut dyn Sql, key: &Name) -> Result<()> {
    sql.execute(
        "UPDATE edge_nodes SET key_name = '' WHERE key_name = ?1",
        params![key],
    )
    .map(drop)
}

impl Store {
    /// Makes a node's id and name the key's, unless another key has either. True if the id is new.
    pub async fn claim_node(&self, node_id: Name, name: String, key: Name) -> Result<bool> {
        self.write(move |sql| {
            let mut claim = |label: &str| {
                let added = sql.execute(
                    "INSERT INTO edge_nodes (label, node_id, key_name) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING",
                    params![label, node_id, key],
                )?;
                match owner(sql, label)? {
                    Some(owner) if owner == key => Ok(added == 1),
                    Some(_) => Err(anothers_node(label)),
                    None => Err(Code::NoProvider.because(format!(
                        "the node {label} was a revoked key's: try again once the edge has removed it from the hub"
                    ))),
                }
            };
            let is_new = claim(&node_id)?;
            claim(&name).map(|_| is_new)
        })
        .await
    }

    /// Has a name be released with this node, and not with an earlier one of the key's that had it.
    pub async fn pass_name_to(&self, node_id: Name, name: String, key: Name) -> Result<()> {
        let pass = "UPDATE edge_nodes SET node_id = ?1 WHERE label = ?2 AND key_name = ?3";
        self.write(move |sql| sql.execute(pass, params![node_id, name, key]).map(drop))
            .await
    }

    /// A key that has not been revoked.
    pub async fn node_owner(&self, node_id: Name) -> Result<Option<Name>> {
        self.read(move |sql| owner(sql, &node_id)).await
    }

    pub async fn node_claims(&self) -> Result<Vec<Claim>> {
        self.read(|sql| sql.all(OWNERS, &[], read_claim)).await
    }

    pub async fn release_node(&self, node_id: Name) -> Result<()> {
        let release = "DELETE FROM edge_nodes WHERE node_id = ?1";
        self.write(move |sql| sql.execute(release, params![node_id]).map(drop))
            .await
    }

    /// Frees the labels that still have the same key. While another host uses the store, a
    /// registration may be under way there, so only those of revoked keys are freed.
    pub async fn release_claims(&self, claims: Vec<Claim>) -> Result<()> {
        let HostId(own) = self.host();
        self.write(move |sql| {
            let others = "SELECT 1 FROM hosts WHERE id <> ?1";
            let is_alone = !sql.is_shared() || sql.query(others, params![own])?.is_empty();
            for Claim { key, label } in claims {
                if (is_alone || key.is_none()) && owner(sql, &label)? == key {
                    sql.execute("DELETE FROM edge_nodes WHERE label = ?1", params![label])?;
                }
            }
            Ok(())
        })
        .await
    }
}
