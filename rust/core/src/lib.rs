//! The formulas, scans and index behind dwindle. Nothing here knows of Python or reads a clock.
//!
//! Data flows one way: [`column`]s are read in blocks, a [`formula`] is evaluated on each block,
//! and a [`scan`] sends the results to an output array or a [`collector`].

#![forbid(unsafe_code)]

pub mod collector;
pub mod column;
pub mod formula;
pub mod formulas;
pub mod index;
pub mod input;
pub mod kernel;
pub mod lanes;
pub mod ledger;
mod math;
pub mod preference;
mod scan;
mod screen;
pub mod simd;
mod sweep;
pub mod table;
pub mod threads;
pub mod time;
