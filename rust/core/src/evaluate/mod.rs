//! How good a ranking is: a log of queries with judged candidates, and its measures under each setting.

mod measures;
mod queries;

pub use measures::{Measures, Setting};
pub use queries::{Judgements, LABEL, Queries};
