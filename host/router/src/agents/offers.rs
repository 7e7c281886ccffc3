//! What one group's nodes offer for one task type.
//!
//! A clone shares its contents, so one node joins or leaves at the same cost among any number.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use foldhash::fast::RandomState;
use rpds::{HashTrieMapSync, VectorSync};
use skillhost_contract::Version;
use skillhost_contract::agent::Capability;

use super::Agent;

/// One capability of one node.
#[derive(Clone)]
pub(crate) struct Offer {
    pub agent: Arc<Agent>,
    pub index: usize,
}

impl Offer {
    pub fn capability(&self) -> &Capability {
        &self.agent.registration.capabilities[self.index]
    }

    /// `None` when it names no version and its type had no default major yet.
    fn major(&self) -> Option<u32> {
        let Capability {
            task_type, version, ..
        } = self.capability();
        version
            .map(|version| version.major)
            .or_else(|| *self.agent.majors.get(task_type)?)
    }

    /// By address, as a registration must be told from the one that replaces it.
    fn identity(&self) -> (usize, usize) {
        (Arc::as_ptr(&self.agent).addr(), self.index)
    }
}

/// The offers of one major.
#[derive(Clone, Default)]
pub(crate) struct Pool {
    offers: VectorSync<Offer>,
    places: HashTrieMapSync<(usize, usize), usize, RandomState>,
}

impl Deref for Pool {
    type Target = VectorSync<Offer>;

    fn deref(&self) -> &Self::Target {
        &self.offers
    }
}

impl Pool {
    pub fn empty() -> &'static Self {
        static EMPTY: LazyLock<Pool> = LazyLock::new(Pool::default);
        &EMPTY
    }

    fn add(&mut self, offer: Offer) {
        self.places.insert_mut(offer.identity(), self.offers.len());
        self.offers.push_back_mut(offer);
    }

    /// The last one takes its place. `None` if it was not there.
    fn remove(&mut self, offer: &Offer) -> Option<()> {
        let (place, last) = (*self.places.get(&offer.identity())?, self.last()?.clone());
        self.places.insert_mut(last.identity(), place);
        self.places.remove_mut(&offer.identity());
        self.offers.set_mut(place, last);
        self.offers.drop_last_mut();
        Some(())
    }
}

#[derive(Clone, Default)]
pub(crate) struct Offers {
    pub by_major: BTreeMap<Option<u32>, Pool>,
    /// The default major of a type that has no contract. It stays when its nodes leave, so that
    /// callers are not moved to another unawares.
    pub first_major: Option<u32>,
    /// How many offers state each version, or none.
    stated: BTreeMap<Option<Version>, usize>,
}

impl Offers {
    pub fn is_empty(&self) -> bool {
        self.by_major.is_empty()
    }

    /// What a request with no version means, where no contract says.
    pub fn default_major(&self) -> Option<u32> {
        self.first_major
            .filter(|_| !self.by_major.contains_key(&None))
    }

    pub fn versions(&self) -> impl Iterator<Item = Version> {
        self.stated.keys().flatten().copied()
    }

    /// Whether they differ in version, so that a sample of them could miss the newest.
    pub fn are_mixed(&self) -> bool {
        self.stated.len() > 1
    }

    pub(super) fn add(&mut self, offer: Offer) {
        let capability = offer.capability();
        let recorded = offer.agent.first_majors.get(&capability.task_type);
        self.first_major = self.first_major.or(recorded.copied()).or(offer.major());
        *self.stated.entry(capability.version).or_default() += 1;
        self.by_major.entry(offer.major()).or_default().add(offer);
    }

    pub(super) fn remove(&mut self, offer: &Offer) {
        if let Entry::Occupied(mut pool) = self.by_major.entry(offer.major())
            && let Entry::Occupied(mut count) = self.stated.entry(offer.capability().version)
            && pool.get_mut().remove(offer).is_some()
        {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
            if pool.get().is_empty() {
                pool.remove();
            }
        }
        // What is left is kept for long, and a map that was emptied holds on to a kilobyte.
        if self.is_empty() {
            (self.by_major, self.stated) = Default::default();
        }
    }
}
