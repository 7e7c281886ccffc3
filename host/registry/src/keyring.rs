//! API keys, looked up by the hash of their token.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use foldhash::fast::RandomState;
use jiff::Timestamp;
use rpds::{HashTrieMapSync, RedBlackTreeMapSync};
use serde_json::json;
use skillhost_contract::audit::Action;
use skillhost_contract::stored::Ticket;
use skillhost_contract::{Code, Digest, IssuedKey, Key, KeyId, KeyRotation, Name, Result, Role};
use skillhost_store::{Store, StoredKey, audit_entry};
use tokio::sync::Mutex;

use crate::uninterrupted;

/// 30 days.
const MAX_GRACE_MS: u64 = 2_592_000_000;

#[derive(Clone)]
pub struct Keyring(Arc<Shared>);

struct Shared {
    store: Store,
    snapshot: ArcSwap<Keys>,
    editing: Mutex<()>,
}

/// A clone shares its contents, so an edit costs the same however many keys there are.
#[derive(Default, Clone)]
struct Keys {
    /// Each with the time at which the token expires, if it is in a rotation's grace period.
    by_token: HashTrieMapSync<Digest, (Arc<Key>, Option<Timestamp>), RandomState>,
    by_id: HashTrieMapSync<KeyId, Arc<Key>, RandomState>,
    /// Each with the hashes of its tokens.
    by_name: RedBlackTreeMapSync<Name, (Vec<Digest>, Arc<Key>)>,
    /// For each group, how many of its keys are not admins.
    group_sizes: RedBlackTreeMapSync<Name, usize>,
}

impl Keys {
    fn put(&mut self, stored: StoredKey) {
        // Another host may have revoked the name's earlier key a moment ago.
        self.remove(&stored.key.name);
        let (key, mut hashes) = (Arc::new(stored.key), vec![stored.token_hash]);
        self.by_token
            .insert_mut(stored.token_hash, (key.clone(), None));
        if let Some((hash, expires_at)) = stored.previous_token {
            self.by_token
                .insert_mut(hash, (key.clone(), Some(expires_at)));
            hashes.push(hash);
        }
        self.change_group_size(&key, 1);
        self.by_id.insert_mut(key.id.clone(), key.clone());
        self.by_name.insert_mut(key.name.clone(), (hashes, key));
    }

    fn remove(&mut self, name: &Name) {
        if let Some((hashes, key)) = self.by_name.get(name).cloned() {
            self.change_group_size(&key, -1);
            hashes
                .iter()
                .for_each(|hash| _ = self.by_token.remove_mut(hash));
            self.by_id.remove_mut(&key.id);
            self.by_name.remove_mut(name);
        }
    }

    fn change_group_size(&mut self, key: &Key, change: isize) {
        if key.is_admin() {
            return;
        }
        let size = self.group_sizes.get(&key.group).copied().unwrap_or(0);
        match size.saturating_add_signed(change) {
            0 => _ = self.group_sizes.remove_mut(&key.group),
            size => self.group_sizes.insert_mut(key.group.clone(), size),
        }
    }

    fn all(&self) -> impl Iterator<Item = &Key> {
        self.by_name.values().map(|(_, key)| &**key)
    }
}

/// 256 random bits, so a plain hash is enough to store it by.
pub fn new_token() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|error| Code::Internal.because(format!("no randomness: {error}")))?;
    Ok(format!("skh_{}", hex::encode(bytes)))
}

impl Keyring {
    pub(crate) async fn open(store: Store) -> Result<Self> {
        let keyring = Self(Arc::new(Shared {
            store,
            snapshot: ArcSwap::default(),
            editing: Mutex::new(()),
        }));
        keyring.follow().await?;
        Ok(keyring)
    }

    /// Catches up with what other hosts have committed.
    pub async fn follow(&self) -> Result<()> {
        let (_turn, mut keys) = (self.0.editing.lock().await, Keys::default());
        for stored in self.0.store.keys().await? {
            keys.put(stored);
        }
        self.0.snapshot.store(keys.into());
        Ok(())
    }

    /// For whoever holds `editing`, once the store has the change.
    fn change(&self, change: impl FnOnce(&mut Keys)) {
        let mut keys = Keys::clone(&self.0.snapshot.load());
        change(&mut keys);
        self.0.snapshot.store(keys.into());
    }

    pub fn is_empty(&self) -> bool {
        self.0.snapshot.load().by_name.is_empty()
    }

    pub fn authenticate(&self, token: &str) -> Result<Arc<Key>> {
        match self.0.snapshot.load().by_token.get(&Digest::of(token)) {
            Some((key, expires_at)) if expires_at.is_none_or(|at| Timestamp::now() < at) => {
                Ok(key.clone())
            }
            _ => Err(Code::Unauthorized.because("the token is unknown or revoked")),
        }
    }

    /// Returns the key with this `id`, unless it has been revoked.
    pub fn find_by_id(&self, id: &KeyId) -> Option<Arc<Key>> {
        self.0.snapshot.load().by_id.get(id).cloned()
    }

    /// Returns a group other than `group` that has a key which is not an admin.
    pub fn find_other_group(&self, group: &Name) -> Option<Name> {
        self.0
            .snapshot
            .load()
            .group_sizes
            .keys()
            .find(|other| *other != group)
            .cloned()
    }

    /// A key that has not been revoked.
    pub fn named(&self, name: &str) -> Option<Arc<Key>> {
        Some(self.0.snapshot.load().by_name.get(name)?.1.clone())
    }

    /// The key of a stored task's caller, as it is now.
    pub fn caller_of(&self, ticket: &Ticket) -> Result<Arc<Key>> {
        let key = self.find_by_id(&ticket.caller_id);
        key.filter(|key| key.group == ticket.group).ok_or_else(|| {
            Code::Forbidden.because(format!("the key {} has been revoked", ticket.caller))
        })
    }

    pub fn list(&self, caller: &Key) -> Result<Vec<Key>> {
        caller.require(Role::Admin, "list keys")?;
        Ok(self.0.snapshot.load().all().cloned().collect())
    }

    /// Stores a key under a token that the operator chose.
    pub async fn add(&self, by: Option<&Name>, token: &str, key: Key) -> Result<()> {
        let entry = audit_entry(by, Action::KeyIssued, &key.name, json!(key));
        let (keyring, hash) = (self.clone(), Digest::of(token));
        uninterrupted(async move {
            let _turn = keyring.0.editing.lock().await;
            keyring.0.store.add_key(hash, key.clone(), entry).await?;
            keyring.change(|keys| {
                keys.put(StoredKey {
                    key,
                    token_hash: hash,
                    previous_token: None,
                })
            });
            Ok(())
        })
        .await
    }

    pub(crate) async fn issue(&self, caller: &Key, key: Key) -> Result<IssuedKey> {
        caller.require(Role::Admin, "make a key")?;
        let token = new_token()?;
        self.add(Some(&caller.name), &token, key.clone()).await?;
        Ok(IssuedKey { token, key })
    }

    /// Gives the key `name` a new token. It keeps its identity, and so its tasks, nodes and skills.
    pub async fn rotate_token(
        &self,
        caller: &Key,
        name: Name,
        rotation: KeyRotation,
    ) -> Result<IssuedKey> {
        caller.require(Role::Admin, "rotate a key")?;
        let KeyRotation { grace_ms } = rotation;
        if grace_ms > MAX_GRACE_MS {
            return Err(
                Code::BadRequest.because(format!("grace_ms must be at most {MAX_GRACE_MS}"))
            );
        }
        let grace_ends_at =
            (grace_ms > 0).then(|| Timestamp::now() + Duration::from_millis(grace_ms));
        let entry = audit_entry(
            Some(&caller.name),
            Action::KeyRotated,
            &name,
            json!({"grace_ms": grace_ms}),
        );
        let (keyring, token) = (self.clone(), new_token()?);
        uninterrupted(async move {
            let _editing = keyring.0.editing.lock().await;
            let stored = keyring
                .0
                .store
                .rotate_key(name, Digest::of(&token), grace_ends_at, entry)
                .await?;
            let key = stored.key.clone();
            keyring.change(|keys| keys.put(stored));
            Ok(IssuedKey { token, key })
        })
        .await
    }

    pub async fn revoke(&self, caller: &Key, name: Name) -> Result<()> {
        caller.require(Role::Admin, "revoke a key")?;
        let (keyring, entry) = (
            self.clone(),
            audit_entry(Some(&caller.name), Action::KeyRevoked, &name, json!({})),
        );
        uninterrupted(async move {
            // Another host may have made the key, or revoked the other admin, a moment ago.
            if keyring.0.store.is_shared() {
                keyring.follow().await?;
            }
            let _turn = keyring.0.editing.lock().await;
            let key = keyring
                .named(&name)
                .ok_or_else(|| Code::NotFound.because(format!("there is no key named {name}")))?;
            let is_other_admin = |other: &Key| other.is_admin() && other.name != name;
            if key.is_admin() && !keyring.0.snapshot.load().all().any(is_other_admin) {
                return Err(Code::Conflict
                    .because(format!("{name} is the last admin key: make another first")));
            }
            keyring.0.store.revoke_key(name.clone(), entry).await?;
            keyring.change(|keys| keys.remove(&name));
            Ok(())
        })
        .await
    }
}
