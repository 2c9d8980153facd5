//! Rewards: a tracker's storage, and the registry of rates.

pub mod book;
mod domain_codes;
pub mod rates;
