//! A number that only goes down, and remembers who lowered it last.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

use crate::config::CallLimits;
use crate::{Config, Constraints};

/// A manifest that names no limit gets these, unless `[limits.default]` says otherwise.
const DEFAULTS: [u64; 3] = [64, 5_000_000_000, 5000];
/// An interpreter burns the default fuel in half a second, and JavaScript needs 80 MB to return a
/// string of 1 MB.
const INTERPRETED: [u64; 3] = [128, 50_000_000_000, 5000];

/// How a component runs its author's code, which decides the limits that fit it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Execution {
    #[default]
    Compiled,
    /// Python or JavaScript.
    Interpreted,
}

impl Execution {
    /// Memory, fuel and time for a manifest that names none. What the operator wrote comes first.
    pub(super) fn defaults(self, config: &Config) -> [Limit; 3] {
        std::array::from_fn(|index| {
            let written =
                |limits: CallLimits, source| Some(Limit::new(limits.values()[index]?, source));
            let for_all = written(config.limits.default, Source::Default);
            match self {
                Self::Compiled => for_all.unwrap_or(Limit::new(DEFAULTS[index], Source::Default)),
                Self::Interpreted => written(config.limits.interpreted, Source::Interpreted)
                    .or(for_all)
                    .unwrap_or(Limit::new(INTERPRETED[index], Source::Interpreted)),
            }
        })
    }
}

/// Where a part of a grant comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Source {
    #[strum(to_string = "[limits.default]")]
    Default,
    #[strum(to_string = "[limits.interpreted]")]
    Interpreted,
    #[strum(to_string = "[limits.ceiling]")]
    Ceiling,
    #[strum(to_string = "[pool]")]
    Pool,
    #[strum(to_string = "the operator's entry for the skill")]
    Skill,
    #[strum(to_string = "the operator's entry for the key")]
    Key,
    #[strum(to_string = "the manifest")]
    Manifest,
    #[strum(to_string = "the variant")]
    Variant,
    #[strum(to_string = "the request")]
    Request,
    #[strum(to_string = "a draft")]
    Draft,
    #[strum(to_string = "an example")]
    Example,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limit {
    pub value: u64,
    pub source: Source,
}

impl Limit {
    pub(super) fn new(value: u64, source: Source) -> Self {
        Self { value, source }
    }

    pub(super) fn lower(&mut self, value: Option<u64>, source: Source) {
        if let Some(value) = value.filter(|value| *value < self.value) {
            *self = Self { value, source };
        }
    }
}

impl CallLimits {
    /// Memory, fuel and time, in that order.
    pub(super) fn values(self) -> [Option<u64>; 3] {
        [
            self.max_memory_mb.map(NonZeroU64::from),
            self.max_fuel,
            self.max_execution_time_ms,
        ]
        .map(|value| value.map(NonZeroU64::get))
    }
}

impl Constraints {
    pub(super) fn limits(&self) -> CallLimits {
        let Self {
            max_memory_mb,
            max_fuel,
            max_execution_time_ms,
            ..
        } = *self;
        CallLimits {
            max_memory_mb,
            max_fuel,
            max_execution_time_ms,
        }
    }
}
