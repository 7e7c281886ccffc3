//! Agents, workers, fallback and stored tasks.

mod access_matrix;
mod backlogs;
mod breakers;
mod commands;
mod crashes;
mod crowds;
mod discovery;
mod durable;
mod effect_properties;
mod fallback;
mod groups;
mod hang_ups;
mod identity;
mod ladder;
mod leases;
mod matching;
mod outages;
mod priorities;
mod revocation;
mod side_effects;
mod skill_names;
mod stage;
mod trace_context;
mod unavailability;
mod versions;
