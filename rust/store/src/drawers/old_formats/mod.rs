//! Readers of the formats that earlier releases wrote. Each copies a store a few drawers at a time, so
//! that its memory does not grow with the file.

mod log_entry;
pub mod version_1;
pub mod version_2;
