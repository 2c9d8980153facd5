//! The formulas, scans and index behind dwindle. Nothing here knows of Python, of files or of the
//! time of day.
//!
//! Each module imports only from those listed before it.

#![forbid(unsafe_code)]

mod error;

pub mod fork;

pub mod memory;

mod simd;

mod input;

mod formulas;

mod scan;

mod table;

mod evaluate;

mod fields;

mod index;

pub mod recall;

mod rewards;

pub use error::{Error, InputError, Result, first_error};
pub use evaluate::{Judgements, Measures, Queries, Setting};
pub use fields::{Field, Holds, Role};
pub use formulas::blend::{Blend, Metric, WeightedSum};
pub use formulas::confidence::{BASE_SCORES, Confidence, ContributorRule, Gate};
pub use formulas::curve::Curve;
pub use formulas::decay::{AgeAt, Boost, Decay, Factor};
pub use formulas::discount::{Discount, OptimalDelay, SubjectiveValue, ValueRatio, WorthWaiting};
pub use formulas::{Clamped, Formula, Rankable};
pub use index::{
    Batch, BatchBuilder, Change, Columns, Config, Filter, Found, IfUnknown, Index, NO_LABEL,
    Pruning, Rerank, Row, SharedIndex, file as index_file, read_ids, read_keys, read_labels,
    refusals,
};
pub use input::time::{
    CALENDAR, Instants, MICROS_PER_DAY, Moment, NO_TIME, Parsed, TimeField, TimeOptions,
    TimeParser, Unit, Zone, Zoneless, age_days, check_time_format,
};
pub use input::{
    Axis, Bits, Cell, Column, Element, Input, Key, Keys, MAX_KEY_BYTES, Nulls, Rule, Strided, Text,
};
pub use rewards::{Choice, Leaving, Ledger, RateFit, Terms, fit_rate, preference, reversal};
pub use scan::threads::{limit as thread_limit, lock, set_limit as set_thread_limit};
pub use scan::{
    Candidate, Kernel, WHERE, copy_instants, copy_numbers, fill_ages, flags_by_address,
};
pub use simd::level_name as simd_level;
pub use table::{
    AgeFrom, DecaySettings, DomainTable, Domains, DrawerRules, Explanation, Fields, HalfLife,
    KeyColumns, KeyKinds, Positions, Ranker, Relevance, Table, Trend, ValueSet, Winners, accessed,
    best_unfetched, is_expired, pinned_half_life, superseded,
};
