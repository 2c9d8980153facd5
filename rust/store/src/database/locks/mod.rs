//! File locks on Linux, where they can belong to one open file and not to the whole process.

mod claims;
mod descriptor;
mod system_calls;

pub use claims::{claim_log, claim_presence, is_log_claimed_by_another, keep_log, keep_others_out};
pub use descriptor::{Descriptor, after_fork, before_fork};
pub use system_calls::install;
