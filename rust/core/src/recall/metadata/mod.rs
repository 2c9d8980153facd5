//! Filters on metadata: reading one, and testing rows against it without parsing their JSON again.

mod columns;
mod condition;
mod json;
mod pattern;
mod values;

pub(super) use columns::Matcher;
pub use columns::MetadataColumns;
pub use condition::Condition;
pub use json::{MOST_NESTING, Object as MetadataObject};
