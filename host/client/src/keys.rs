//! API keys.

use reqwest::Method;
use skillhost_contract::{IssuedKey, Key, KeyList, KeyRotation, Name, OwnerChange};

use crate::{Client, Result, read};

impl Client {
    pub async fn issue_key(&self, key: &Key) -> Result<IssuedKey> {
        self.post("keys", key).await
    }

    pub async fn keys(&self) -> Result<KeyList> {
        read(self.request(Method::GET, "keys")).await
    }

    /// Gives the key `name` a new token. Its tasks, nodes and skills stay its own.
    pub async fn rotate_key(&self, name: &Name, rotation: &KeyRotation) -> Result<IssuedKey> {
        self.post(&format!("keys/{name}/rotate"), rotation).await
    }

    /// Makes `key` the owner of the skill `name`.
    pub async fn transfer_skill(&self, name: &Name, key: Name) -> Result<OwnerChange> {
        read(
            self.request(Method::PUT, &format!("skills/{name}/owner"))
                .json(&OwnerChange { key }),
        )
        .await
    }

    pub async fn revoke_key(&self, name: &Name) -> Result<()> {
        self.delete(&format!("keys/{name}")).await
    }
}
