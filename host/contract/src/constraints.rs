//! `runtime_constraints` in a manifest or variant, and `constraints` in a request.

use std::collections::BTreeMap;
use std::fmt;
use std::num::{NonZeroU32, NonZeroU64};

use schemars::JsonSchema;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use crate::HostRule;

/// Read from a map, or from a list of maps.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[schemars(deny_unknown_fields, extend("patternProperties" = {"^x-": {}}))]
pub struct Constraints {
    pub network_access: Option<bool>,
    pub allowed_hosts: Option<Vec<HostRule>>,
    pub max_execution_time_ms: Option<NonZeroU64>,
    pub max_memory_mb: Option<NonZeroU32>,
    pub max_fuel: Option<NonZeroU64>,
    /// True means no network, files or secrets.
    pub sandbox_compatible: Option<bool>,
    pub python_version: Option<String>,
    pub required_packages: Option<Vec<String>>,
    /// The keys that start with `x-`.
    #[serde(flatten)]
    #[schemars(skip)]
    pub extensions: BTreeMap<String, Value>,
}

impl Constraints {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn is_sandboxed(&self) -> bool {
        self.sandbox_compatible == Some(true)
    }

    /// Naming hosts asks for the network, unless `network_access` says no.
    pub fn asks_for_network(&self) -> bool {
        let names_hosts = self
            .allowed_hosts
            .as_ref()
            .is_some_and(|hosts| !hosts.is_empty());
        self.network_access.unwrap_or(names_hosts)
    }

    /// The first thing that a request requires of a provider and that `offered` does not declare.
    /// Limits are not requirements: they narrow what the provider gets.
    pub fn unmet_by<'a>(&'a self, offered: &Self) -> Option<&'a str> {
        if self.network_access == Some(true) && !offered.asks_for_network() {
            return Some("network_access");
        }
        if self.python_version.is_some() && self.python_version != offered.python_version {
            return Some("python_version");
        }
        let has = |package| {
            offered
                .required_packages
                .iter()
                .flatten()
                .any(|own| own == package)
        };
        if !self.required_packages.iter().flatten().all(has) {
            return Some("required_packages");
        }
        let differs =
            |(key, value): &(&String, &Value)| offered.extensions.get(*key) != Some(value);
        self.extensions
            .iter()
            .find(differs)
            .map(|(key, _)| key.as_str())
    }

    /// The first restriction on the network that `offered` does not say that it keeps to.
    pub fn not_kept_by(&self, offered: &Self) -> Option<&'static str> {
        let offline = offered.network_access == Some(false) || offered.is_sandboxed();
        let within = |allowed: &Vec<HostRule>| {
            offered.allowed_hosts.as_ref().is_some_and(|hosts| {
                hosts
                    .iter()
                    .all(|host| allowed.iter().any(|rule| rule.covers(host)))
            })
        };
        match (self.network_access, &self.allowed_hosts) {
            _ if offline => None,
            (Some(false), _) => Some("network_access"),
            (_, Some(allowed)) if !within(allowed) => Some("allowed_hosts"),
            _ => None,
        }
    }

    /// What these take away, without what they require of a provider.
    #[must_use]
    pub fn restrictions(&self) -> Self {
        Self {
            network_access: self.network_access.filter(|allowed| !allowed),
            python_version: None,
            required_packages: None,
            extensions: BTreeMap::new(),
            ..self.clone()
        }
    }

    /// The first constraint by which `narrower` allows more than this does.
    pub fn widened_by(&self, narrower: &Self) -> Option<&'static str> {
        fn above<T: Ord>(own: Option<T>, other: Option<T>) -> bool {
            own.zip(other).is_some_and(|(own, other)| other > own)
        }
        let covered = |rule| {
            self.allowed_hosts
                .as_ref()
                .is_none_or(|own| own.iter().any(|o| o.covers(rule)))
        };
        [
            (
                "network_access",
                narrower.asks_for_network() && !self.asks_for_network(),
            ),
            (
                "allowed_hosts",
                !narrower.allowed_hosts.iter().flatten().all(covered),
            ),
            (
                "sandbox_compatible",
                self.is_sandboxed() && narrower.sandbox_compatible == Some(false),
            ),
            (
                "max_execution_time_ms",
                above(self.max_execution_time_ms, narrower.max_execution_time_ms),
            ),
            (
                "max_memory_mb",
                above(self.max_memory_mb, narrower.max_memory_mb),
            ),
            ("max_fuel", above(self.max_fuel, narrower.max_fuel)),
        ]
        .into_iter()
        .find_map(|(key, widened)| widened.then_some(key))
    }
}

impl<'de> Deserialize<'de> for Constraints {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut constraints = Self::default();
        deserializer.deserialize_any(Reader(&mut constraints))?;
        if constraints.is_sandboxed() && constraints.asks_for_network() {
            return Err(de::Error::custom(
                "sandbox_compatible: true means no network, so it cannot stand with network_access or allowed_hosts",
            ));
        }
        Ok(constraints)
    }
}

struct Reader<'a>(&'a mut Constraints);

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("constraints, as a map or a list of one-key maps")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while list.next_element_seed(Reader(self.0))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let all = self.0;
        while let Some(key) = map.next_key::<String>()? {
            let repeated = match key.as_str() {
                "network_access" => all.network_access.replace(map.next_value()?).is_some(),
                "allowed_hosts" => all.allowed_hosts.replace(map.next_value()?).is_some(),
                "max_execution_time_ms" => all
                    .max_execution_time_ms
                    .replace(map.next_value()?)
                    .is_some(),
                "max_memory_mb" => all.max_memory_mb.replace(map.next_value()?).is_some(),
                "max_fuel" => all.max_fuel.replace(map.next_value()?).is_some(),
                "sandbox_compatible" => all.sandbox_compatible.replace(map.next_value()?).is_some(),
                "python_version" => all.python_version.replace(map.next_value()?).is_some(),
                "required_packages" => all.required_packages.replace(map.next_value()?).is_some(),
                own if own.starts_with("x-") => all
                    .extensions
                    .insert(key.clone(), map.next_value()?)
                    .is_some(),
                _ => {
                    return Err(de::Error::custom(format!(
                        "unknown constraint `{key}`: use network_access, allowed_hosts, max_execution_time_ms, \
                         max_memory_mb, max_fuel, sandbox_compatible, python_version, required_packages, \
                         or start your own with `x-`"
                    )));
                }
            };
            if repeated {
                return Err(de::Error::custom(format!(
                    "the constraint `{key}` is given twice"
                )));
            }
        }
        Ok(())
    }
}
