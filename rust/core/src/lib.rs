//! The formulas, scans and index behind dwindle. Nothing here knows of Python or reads the time of day.
//!
//! Each module imports only from those listed before it.

#![forbid(unsafe_code)]

mod error;

mod memory;

mod simd;

mod input;

mod formulas;

mod scan;

mod table;

mod index;

mod rewards;

pub use error::{Error, InputError, Result, first_error};
pub use formulas::blend::{Blend, Metric, WeightedSum};
pub use formulas::confidence::{BASE_SCORES, Confidence, ContributorRule, Gate};
pub use formulas::curve::Curve;
pub use formulas::decay::{AgeAt, Boost, Decay, Factor, IMPORTANCE};
pub use formulas::discount::{Discount, OptimalDelay, SubjectiveValue, ValueRatio, WorthWaiting};
pub use formulas::{Clamped, Formula, Rankable};
pub use index::{
    Batch, Change, Config, Filter, Found, IfUnknown, Index, Pruning, SharedIndex, Stored, read_ids,
    read_keys,
};
pub use input::time::{
    Instants, MICROS_PER_DAY, NO_TIME, Parsed, TimeField, TimeParser, Unit, Zone, age_days,
};
pub use input::{Axis, Bits, Cell, Column, Element, Input, Key, Keys, Nulls, Rule, Strided, Text};
pub use memory::{ensure as ensure_memory, with_capacity};
pub use rewards::{Choice, Ledger, RateFit, Removed, Terms, fit_rate, preference, reversal};
pub use scan::threads::{limit as thread_limit, set_limit as set_thread_limit};
pub use scan::{
    Candidate, Kernel, WHERE, copy_instants, copy_numbers, fill_ages, flags_by_address,
};
pub use simd::level_name as simd_level;
pub use table::{
    AgeFrom, DomainTable, Domains, DrawerRules, Explanation, Fields, Judgements, KeyColumns, LABEL,
    Measures, Queries, Ranker, Relevance, Setting, Table, Winners, accessed, pinned_half_life,
    superseded,
};
