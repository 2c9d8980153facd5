//! The *sinks* that Python's one reader feeds with a table, or with a stream's batches.
//!
//! Each has `offer(columns, more_to_come)`. That raises for a malformed value, leaves out the rows that
//! lack one which they need, and says whether there were any. Whether that is allowed is for the reader
//! to decide, so a sink changes nothing outside itself.

mod carried;
mod distinct;
pub mod gathered;
pub mod offered;
pub mod queries;
pub mod ranked;
pub mod scan;
pub mod scores;
pub mod scoring;
mod sets;
mod shortlist;
